# Confident pseudo-labels on hard views, on a U-Net light enough for a CPU, against a tuned supervised baseline.
model:
  encoder: resnet18
  options: {encoder_depth: 4, decoder_channels: [64, 32, 16, 16]}
method:
  name: weak-to-strong
  threshold: 0.9   # the teacher's least confidence in a pixel that the student learns
  color: 0.5       # the strength of the colour changes on unlabelled frames
  blur: 0.5        # chances for each frame
  cutmix: 0.5
optimizer: {name: adamw, lr: 2e-3, weight_decay: 0.01}
augment: {flips: false, quarter_turns: false, rotation: 30, scale: 1.4, crop: 0.7, rare_classes: 0.7, color: 0.4}
scoring: {network: teacher}
train: {steps: 2000, batch_size: 8}

search:
  trials: 20
  first_rung: 0.5  # earlier scores rank these runs badly
  first:
    - {augment.flips: true, augment.rotation: 180, scoring.flips: true}
  space:
    method.lambda: {low: 0.25, high: 4, log: true}
    method.threshold: {low: 0.6, high: 0.97}
    method.color: {low: 0, high: 1}
    method.blur: {low: 0, high: 1}
    method.cutmix: {low: 0, high: 1}
    optimizer.lr: {low: 5e-4, high: 4e-3, log: true}
    optimizer.encoder_lr_scale: {low: 0.1, high: 1, log: true}
    augment.flips: [false, true]
    augment.rotation: [30, 180]
    augment.color: {low: 0, high: 0.6}
    scoring.flips: {choices: [true], when: {augment.flips: true}}
    scoring.largest_region: [false, true]
