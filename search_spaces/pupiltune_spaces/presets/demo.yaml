# A search small enough for a laptop: a tiny U-Net from random weights, at 64 pixels.
data: {size: 64, labeled: 6}
model:
  encoder: tu-resnet10t
  pretrained: false
  options: {encoder_depth: 3, decoder_channels: [32, 16, 16]}
method: {name: mean-teacher, alpha: 0.99}
optimizer: {name: adamw, lr: 5e-3}
train: {steps: 120, batch_size: 8, threads: 1}

study:
  title: Demo on synthetic videos
  note: The frames are synthetic, with no patient in them. These scores say nothing about real surgery.
  seeds: 2
search:
  trials: 4
  top: 1
  space:
    method.lambda: {low: 0.01, high: 10, log: true}
    method.alpha: [0.9, 0.99]
    method.noise.type: [gaussian, blur, none]
    method.noise.sigma: {low: 2, high: 30, when: {method.noise.type: gaussian}}
    optimizer.lr: {low: 1e-3, high: 3e-2, log: true}
