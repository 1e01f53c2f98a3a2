# Mean Teacher as in Faraji et al. 2026, searched and compared with a tuned supervised baseline.
model: {encoder: resnet50, pretrained: true}
method:
  name: mean-teacher
  lambda: 0.1      # weight of the consistency loss
  alpha: 0.995     # the share of itself that the teacher keeps at each step
  wait: 0.0625     # fractions of the run: λ is 0 for the wait, then ramps up
  ramp: 0.025
  noise: {type: gaussian, sigma: 15, side: student}
optimizer: {name: sgd, lr: 0.01, momentum: 0.9, weight_decay: 1e-4, decay_power: 0.9}
augment: {flips: true, quarter_turns: true}
train: {steps: 40000, batch_size: 24}

study:
  seeds: 3         # fresh seeds for each finalist
search:
  trials: 40       # for the method, and as many for the baseline
  top: 3           # finalists of each
  baseline: supervised
  first:           # the settings above are the first trial, and these come next
    - {optimizer.name: adamw, optimizer.lr: 1e-3}
  space:           # the baseline searches the keys outside `method`
    method.lambda: {low: 0.01, high: 10, log: true}
    method.alpha: [0.9, 0.99, 0.995, 0.999]
    method.noise.type: [gaussian, blur, impulse, none]
    method.noise.sigma: {low: 2, high: 30, when: {method.noise.type: gaussian}}
    method.noise.kernel: {choices: [3, 5, 7], when: {method.noise.type: blur}}
    method.noise.fraction: {low: 0.01, high: 0.05, when: {method.noise.type: impulse}}
    optimizer.name: [sgd, adamw]
    optimizer.lr:
      - {low: 3e-3, high: 0.2, log: true, when: {optimizer.name: sgd}}
      - {low: 1e-4, high: 5e-3, log: true, when: {optimizer.name: adamw}}
    optimizer.momentum: {low: 0.8, high: 0.97}
    optimizer.weight_decay:
      - {low: 1e-5, high: 1e-3, log: true, when: {optimizer.name: sgd}}
      - {low: 1e-5, high: 0.1, log: true, when: {optimizer.name: adamw}}
    train.batch_size: [12, 16, 24]
    augment.flips: [true, false]
    augment.quarter_turns: [true, false]
