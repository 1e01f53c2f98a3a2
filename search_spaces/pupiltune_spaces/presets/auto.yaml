# The best model within search.hours: searches the method too, and fits the runs' length to the time.
model:
  encoder: resnet18
  options: {encoder_depth: 4, decoder_channels: [64, 32, 16, 16]}
method: {name: weak-to-strong}
optimizer: {name: adamw, lr: 2e-3, weight_decay: 0.01}
augment: {flips: false, quarter_turns: false, rotation: 30, scale: 1.4, crop: 0.7, rare_classes: 0.7, color: 0.4}
scoring: {network: teacher}
train: {steps: 20000, batch_size: 8}   # a search lowers the steps to fit its hours

study: {seeds: 2}
search:
  hours: 4
  fit_trials: 4    # longer runs gain more than further trials, so these wait until the steps are at their limit
  trials: null
  top: 1
  first_rung: 0.5  # earlier scores rank these runs badly
  first:           # the settings above are the first trial
    - {augment.flips: true, augment.rotation: 180, scoring.flips: true}   # frames with no right way up
    - {scoring.largest_region: true}                                      # one connected object a frame
    - {method.name: mean-teacher}
  space:
    method.name: [weak-to-strong, mean-teacher]
    method.lambda: {low: 0.25, high: 4, log: true}
    method.threshold: {low: 0.6, high: 0.97}
    method.color: {low: 0, high: 1}
    method.cutmix: {low: 0, high: 1}
    optimizer.lr: {low: 5e-4, high: 4e-3, log: true}
    optimizer.encoder_lr_scale: {low: 0.1, high: 1, log: true}
    augment.flips: [false, true]
    augment.rotation: [30, 180]
    augment.color: {low: 0, high: 0.6}
    scoring.flips: {choices: [true], when: {augment.flips: true}}
    scoring.largest_region: [false, true]
