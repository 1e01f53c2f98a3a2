# The semi-supervised GAN for closed angles on AS-OCT against Inception V3, from 20 to 1,000 labels.
data: {task: classification, size: 128}   # add data.halves=true for scans that show both angles
model: {arch: discriminator}
method: {name: gan}
optimizer: {name: adamw, lr: 2e-4, momentum: 0.5, weight_decay: 0}
augment: {flips: false, quarter_turns: false}
train: {steps: 10000, batch_size: 64}

study:
  title: Semi-supervised GAN for closed-angle detection
  seeds: 3
ablation:
  published_in: Ann Transl Med 2021, doi 10.21037/atm-20-7436
  scale: 1           # 0.1 turns 20 labels into 2 and 1,000 into 100
  external:          # independent test sets. Give each a `path`; a set without one has no table
    first: {}
    second: {}
  tables:
    labels:
      factors:
        data.labeled: [20, 50, 100, 200, 400, 1000]
        model:
          GAN: &gan {method.name: gan}
          Inception V3: &inception
            method.name: supervised
            model.arch: classifier
            model.encoder: inception_v3.tv_in1k
            model.options: {hidden: 256}
            optimizer: {name: adamw, lr: 2e-4}   # its own, whichever --base was tuned for the GAN
            augment.flips: true
            augment.rotation: 10
            augment.albumentations: [{name: ColorJitter, brightness: 0, contrast: 0, saturation: 0.3, hue: 0}]
      reference: {model: Inception V3}
      published: [0.72, null, 0.79, null, 0.88, null, 0.93, null, 0.96, null, 0.97, null]
    baselines: &baselines
      factors:
        model:
          GAN, few labels: {<<: *gan, data.labeled: 400}
          Inception V3, few labels: {<<: *inception, data.labeled: 400}
          Inception V3, all labels: {<<: *inception, data.labeled: null}
      reference: {model: "Inception V3, all labels"}
    first: {<<: *baselines, test: first}
    second: {<<: *baselines, test: second}
