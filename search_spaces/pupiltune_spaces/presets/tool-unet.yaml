# The plain U-Net that finds surgical tools in frames of 600×800, under regular or fluorescent light.
data: {size: [600, 800]}
model:
  arch: plain-unet
  options:
    channels: [64, 128, 256, 512]
    grey: blue     # which frames are turned grey: blue (fluorescence), all or none
method: {name: supervised}   # method.name=mean-teacher learns from unlabelled frames too
optimizer: {name: adamw, lr: 1e-3, weight_decay: 1e-4}
augment: {flips: true, quarter_turns: false}
train: {steps: 6000, batch_size: 4}

study:
  seeds: 3         # fresh seeds for each finalist
search:
  trials: 20
  top: 2           # finalists
  space:
    optimizer.lr: {low: 1e-4, high: 5e-3, log: true}
    optimizer.weight_decay: {low: 1e-5, high: 0.1, log: true}
    model.options.grey: [blue, all, none]
    augment.color: [0, 0.3]
