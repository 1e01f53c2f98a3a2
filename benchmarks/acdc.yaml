# The method weak-to-strong against its supervised baseline on ACDC: see docs/results.md.
data: {size: 144, labeled: [038, 050, 099], volume: '(patient\d+_frame\d+)'}
model:
  encoder: resnet18
  options: {encoder_depth: 4, decoder_channels: [64, 32, 16, 16]}
method: {name: weak-to-strong, wait: 0.3}
optimizer: {name: adamw, lr: 2e-3, weight_decay: 0.01}
augment: {flips: true, quarter_turns: true, rotation: 180, scale: 1.4, crop: 0.7, rare_classes: 0.7, color: 0.5}
scoring: {network: teacher, largest_region: true, flips: true}
train: {steps: 4800, batch_size: 8, threads: 1}

study:
  title: Weak-to-strong on ACDC cardiac MRI
  note: ACDC (Bernard et al., IEEE TMI 2018), scored on 10 of its 20 test patients. The encoder is pretrained on ImageNet.
  seeds: 3
ablation:
  tables:
    methods:
      factors:
        method:
          weak-to-strong: {method.name: weak-to-strong}
          weak-to-strong, upright:   # the preset's own settings
            train.steps: 2000
            method.wait: 0.2
            augment.flips: false
            augment.quarter_turns: false
            augment.rotation: 30
            augment.color: 0.4
            scoring.flips: false
          supervised: {method.name: supervised, train.steps: 2000}
      reference: {method: supervised}
