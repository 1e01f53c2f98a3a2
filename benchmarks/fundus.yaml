# The GAN against its own discriminator, Inception V3 and weak-to-strong, on fundus photographs: see docs/results.md.
data: {task: classification, size: 128, group: '(\d+)_'}
model: {encoder: resnet18}
method: {name: weak-to-strong, color: 0.3, blur: 0}
optimizer: {name: adamw, lr: 1e-3, weight_decay: 0.01}
augment: {flips: true, quarter_turns: false, rotation: 15, scale: 1.2, rare_classes: 1, color: 0.2}
scoring: {network: teacher}
train: {steps: 200, batch_size: 8, threads: 1, validations: 2}

study:
  title: Cataract in fundus photographs, from few labels
  note: These are not AS-OCT scans. Inception V3 and weak-to-strong's ResNet-18 are pretrained on ImageNet; the GAN is not.
  seeds: 3
ablation:
  tables:
    gan:
      factors:
        data.labeled: &labels [20, 100, 400]
        model:
          GAN: &gan
            method: {name: gan, lambda: 0.1, feature_matching: 1, generator_width: 16}
            model: {arch: discriminator, options: {width: 16}}
            optimizer: {name: adamw, lr: 5e-4, momentum: 0.5, weight_decay: 0}
            train.steps: 600
            train.batch_size: 16
          discriminator alone: {<<: *gan, method: {name: supervised}, train.batch_size: 8}
      reference: {model: discriminator alone}
    pretrained:
      factors:
        data.labeled: *labels
        model:
          GAN: *gan
          weak-to-strong: {method.name: weak-to-strong}
          Inception V3: &inception
            method.name: supervised
            model.encoder: inception_v3.tv_in1k
            model.options: {hidden: 256}
            optimizer.lr: 2e-4
            train.steps: 120
      reference: {model: Inception V3}
    all-labels:
      factors:
        model:
          weak-to-strong, 100 labels: {method.name: weak-to-strong, data.labeled: 100}
          Inception V3, all labels: {<<: *inception, train.steps: 400}
      reference: {model: "Inception V3, all labels"}
