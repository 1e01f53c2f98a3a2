# Lesion detection with unknown classes, after Xu et al. 2026: Mean Teacher, each of its two modules, and both.
data: {task: detection, size: 512, split_rule: slit-lamp, unknown: [ocular trauma]}
model: {encoder: resnet50}
method: {name: mean-teacher, beta: 0.5, gamma: 1.5, unknown_threshold: 0.6}
optimizer: {name: adamw, lr: 5e-4, weight_decay: 0.01}
augment: {flips: true, quarter_turns: false, scale: 1.3, color: 0.3}
scoring: {network: teacher}
train: {steps: 20000, batch_size: 8}

study:
  title: Semi-supervised lesion detection on slit-lamp images
  seeds: 3
ablation:
  reference: {method: supervised}
  tables:            # leave one out with ablation.tables.NAME=null
    one-unknown:     # data.unknown, above
      factors:
        method: &methods
          supervised: {method.name: supervised}
          Mean Teacher: {method.name: mean-teacher, method.embed: false, method.fusion: false}
          with Category Control Embed: {method.embed: true, method.fusion: false}
          with fusion: {method.embed: false, method.fusion: true}
          with both: {method.embed: true, method.fusion: true}
    three-unknown:   # and trauma, which lies outside the paper's twelve classes and so is never known
      set: {data.unknown: [intraocular lens, corneal dystrophy, subconjunctival haemorrhage, ocular trauma]}
      factors:
        method: *methods
