# Mean Teacher and its two modules against the supervised baseline, on a tenth of BCCD's labels: see docs/results.md.
data: {task: detection, size: 256, labeled: 20}
model:
  encoder: resnet18
  options: {channels: 64, convs: 2, encoder_depth: 4}
method: {name: mean-teacher, wait: 0.25, threshold: 0.6, color: 0.3, blur: 0, unlabeled_share: 0.34, beta: 1, crops: 6, unknown_threshold: 0.5}
optimizer: {name: adamw, lr: 4e-3, weight_decay: 0.01, encoder_lr_scale: 0.5}
augment: {flips: true, quarter_turns: true, scale: 1.2, crop: 0.5, rare_classes: 0.5, color: 0.1}
scoring: {network: teacher}
train: {steps: 1800, batch_size: 6, threads: 1, validations: 3}

study:
  title: Semi-supervised detection on BCCD
  note: Blood smears (Shenggan/BCCD_Dataset, MIT licence), not slit-lamp images. The encoder is pretrained on ImageNet.
  seeds: 3
ablation:
  tables:
    methods:
      factors:
        method:
          supervised: {method.name: supervised, train.batch_size: 4}   # as many labelled frames as the others
          Mean Teacher: {method.embed: false}
          with Category Control Embed: {method.embed: true, method.threshold: 0.7, method.background: 0.5}
    unknown:
      set: {data.unknown: [Platelets], train.steps: 600, train.batch_size: 4, method.unlabeled_share: 0.5, method.wait: 0.33}
      factors:
        method:
          Mean Teacher: {method.fusion: false}
          with fusion: {method.fusion: true}
