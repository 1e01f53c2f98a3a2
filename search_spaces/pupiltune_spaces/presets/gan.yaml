# The semi-supervised GAN, against its own discriminator trained on the labels alone.
data: {task: classification, size: 128}
model: {arch: discriminator, options: {width: 32}}
method:
  name: gan
  lambda: 1             # weight of telling real from generated, beside the classes
  feature_matching: 0   # 1 has the generator match mean features, in place of fooling the discriminator
  generator_width: 32
optimizer: {name: adamw, lr: 2e-4, momentum: 0.5, weight_decay: 0}
augment: {flips: true, quarter_turns: false, rare_classes: 1}
scoring: {network: teacher}
train: {steps: 10000, batch_size: 64}

search:
  trials: 20
  first:
    - {method.feature_matching: 1}
  space:
    method.lambda: {low: 0.1, high: 10, log: true}
    method.feature_matching: [0, 1]
    method.generator_lr_scale: {low: 0.25, high: 4, log: true}
    method.generator_width: [16, 32, 64]
    model.options.width: [16, 32, 64]
    optimizer.lr: {low: 5e-5, high: 1e-3, log: true}
