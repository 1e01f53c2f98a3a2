# Cross pseudo supervision on a model of our own, against a tuned supervised baseline.
data: {size: 128}
model: {arch: "cross_pseudo.model:DilatedNet", options: {width: 32}}
method: {name: "cross_pseudo.settings:CrossPseudoSettings"}
optimizer: {name: adamw, lr: 3e-3}
train: {steps: 1000, batch_size: 8}

search:
  trials: 10
  space:
    method.lambda: {low: 0.05, high: 2, log: true}
    optimizer.lr: {low: 5e-4, high: 1e-2, log: true}
