# What each ingredient of weak-to-strong brings on ACDC, in small runs: see docs/results.md.
data: {size: 96, labeled: [038, 050, 099], volume: '(patient\d+_frame\d+)'}
model:
  encoder: resnet18
  options: {encoder_depth: 4, decoder_channels: [64, 32, 16, 16]}
method: {name: weak-to-strong}
optimizer: {name: adamw, lr: 2e-3, weight_decay: 0.01}
augment: {flips: false, quarter_turns: false, rotation: 30, scale: 1.4, crop: 0.7, rare_classes: 0.7, color: 0.4}
scoring: {network: teacher, largest_region: true}
train: {steps: 1000, batch_size: 4, threads: 1}

study:
  title: The ingredients of weak-to-strong on ACDC
  note: ACDC (Bernard et al., IEEE TMI 2018), scored on 10 of its 20 test patients, in small runs at 96 pixels.
  seeds: 3
ablation:
  tables:
    ingredients:
      factors:
        ingredients:
          all: {method.name: weak-to-strong}
          no colour or blur: {method.color: 0, method.blur: 0, augment.color: 0}
          no CutMix: {method.cutmix: 0}
          no rotation, scale or rare classes: {augment.rotation: 0, augment.scale: 1, augment.rare_classes: 0}
          with pasting and feature dropout: {method.paste: 0.5, method.feature_dropout: 0.5}
