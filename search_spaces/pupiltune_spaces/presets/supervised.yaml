# The same U-Net trained on the labelled frames alone, with a search of its optimiser.
model: {encoder: resnet50, pretrained: true}
method: {name: supervised}
optimizer: {name: sgd, lr: 0.01, momentum: 0.9, weight_decay: 1e-4, decay_power: 0.9}
augment: {flips: true, quarter_turns: true}
train: {steps: 40000, batch_size: 24}

study:
  seeds: 3         # fresh seeds for each finalist
search:
  trials: 40
  top: 3           # finalists
  first:           # the settings above are the first trial, and these come next
    - {optimizer.name: adamw, optimizer.lr: 1e-3}
  space:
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
