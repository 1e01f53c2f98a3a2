# FCOS as Mean Teacher with Category Control Embed, against a tuned supervised baseline.
data: {task: detection, size: 512}
model: {encoder: resnet50}
method:
  name: mean-teacher
  threshold: 0.7   # the teacher's least score of a box that the student learns
  background: 0.5  # and its highest of one that is taught as background
  embed: true      # blend labelled boxes into the unlabelled frames, the rare classes most often
  beta: 0.5
  fusion: false    # with data.unknown: learn unknown objects from an auxiliary detector
optimizer: {name: adamw, lr: 5e-4, weight_decay: 0.01}
augment: {flips: true, quarter_turns: false, scale: 1.3, rare_classes: 0.5, color: 0.3}
scoring: {network: teacher}
train: {steps: 6000, batch_size: 8}

search:
  trials: 20
  first_rung: 0.5
  space:
    method.lambda: {low: 0.25, high: 4, log: true}
    method.threshold: {low: 0.4, high: 0.8}
    method.background: {low: 0.25, high: 0.6}
    method.color: {low: 0, high: 1}
    method.embed: [true, false]
    method.beta: {low: 0.4, high: 1, when: {method.embed: true}}
    method.rarity: {low: 0, high: 1.5, when: {method.embed: true}}
    # With method.fusion=true, add these. Trials that differ only in `method` keys share their two auxiliary runs.
    # method.gamma: {low: 0.5, high: 3}
    # method.unknown_threshold: {low: 0.3, high: 0.7}
    optimizer.lr: {low: 1e-4, high: 2e-3, log: true}
    optimizer.encoder_lr_scale: {low: 0.1, high: 1, log: true}
