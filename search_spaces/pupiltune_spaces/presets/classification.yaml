# Classifies whole images by weak-to-strong or Mean Teacher on a pretrained ResNet, against a tuned supervised baseline.
data: {task: classification, size: 224}
model: {encoder: resnet18}   # or any timm model
method: {name: weak-to-strong, threshold: 0.9}
optimizer: {name: adamw, lr: 1e-3, weight_decay: 0.01}
augment: {flips: true, quarter_turns: false, rotation: 15, scale: 1.2, rare_classes: 1, color: 0.2}
scoring: {network: teacher}
train: {steps: 1000, batch_size: 32}

search:
  trials: 20
  first_rung: 0.5
  first:
    - {method.name: mean-teacher}
  space:
    method.name: [weak-to-strong, mean-teacher]
    method.lambda: {low: 0.1, high: 10, log: true}
    method.threshold: {low: 0.7, high: 0.98}
    method.color: {low: 0, high: 0.8}
    method.blur: {low: 0, high: 1}
    optimizer.lr: {low: 1e-4, high: 3e-3, log: true}
    optimizer.encoder_lr_scale: {low: 0.05, high: 1, log: true}
    augment.color: {low: 0, high: 0.5}
