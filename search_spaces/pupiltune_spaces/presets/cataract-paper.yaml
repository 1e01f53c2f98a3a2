# Every table of Faraji et al. 2026 on Cataract-1K, with its published macro Dice alongside.
data: {labeled: 100}
model: {arch: unet, encoder: resnet50, pretrained: true}
method: {name: mean-teacher, lambda: 0.1, alpha: 0.995, noise: {type: gaussian, sigma: 15}}
optimizer: {name: sgd, lr: 0.01, momentum: 0.9, weight_decay: 1e-4}
train: {steps: 40000, batch_size: 24}

study:
  title: Mean Teacher segmentation of cataract surgery
  seeds: 3
ablation:
  published_in: Faraji et al., Transl Vis Sci Technol 2026;15(4):5
  reference: {method.name: supervised}
  scale: 1           # 0.01 turns 100 labelled frames into 1 and 40,000 unlabelled ones into 400
  external:          # give each a `path`; a set without one has no table
    cadis: {mapping: cadis-instruments}
    catinstseg: {mapping: catinstseg-instruments}
  tables:
    labels:
      factors:
        data.labeled: [100, 300, 900, null]
        method.name: [supervised, mean-teacher]
      published: [0.59, 0.76, 0.80, 0.87, 0.85, 0.89, 0.86, 0.90]
    unlabeled:
      factors:
        data.unlabeled: [5000, 10000, 20000, 40000]
      published: [0.63, 0.67, 0.73, 0.76]
    lambda:          # the levels of λ and α are ours
      factors:
        method.lambda: [0.01, 0.1, 1, 10]
      published: [null, 0.76, null, null]
    alpha:
      factors:
        method.alpha: [0.9, 0.99, 0.995, 0.999]
      published: [null, null, 0.76, null]
    noise:
      factors:
        noise:
          no noise: {method.noise.type: none}
          Gaussian 2: {method.noise.type: gaussian, method.noise.sigma: 2}
          Gaussian 15: {method.noise.type: gaussian, method.noise.sigma: 15}
          Gaussian 30: {method.noise.type: gaussian, method.noise.sigma: 30}
          blur 3: {method.noise.type: blur, method.noise.kernel: 3}
          blur 5: {method.noise.type: blur, method.noise.kernel: 5}
          blur 7: {method.noise.type: blur, method.noise.kernel: 7}
          impulse 1 %: {method.noise.type: impulse, method.noise.fraction: 0.01}
          impulse 3 %: {method.noise.type: impulse, method.noise.fraction: 0.03}
          impulse 5 %: {method.noise.type: impulse, method.noise.fraction: 0.05}
      reference: {noise: no noise}
      published: [0.66, null, 0.76, null, null, null, null, null, null, 0.60]
    baselines:
      set: {data.labeled: null}
      factors:
        model:
          Mean Teacher U-Net: {method.name: mean-teacher}
          U-Net: {method.name: supervised}
          DeepLabV3+: {method.name: supervised, model.arch: deeplabv3plus}
          UPerNet: {method.name: supervised, model.arch: upernet}
          Swin-Unet: {method.name: supervised, model.arch: swin-unet, data.size: 224, optimizer.lr: 0.001}
      reference: {model: Mean Teacher U-Net}
      published: [0.90, 0.86, 0.85, 0.89, 0.89]   # DeepLabV3+ and UPerNet are quoted there from Ghamsarian et al.
    cadis:
      test: cadis
      set: {data.labeled: null}
      factors:
        method.name: [supervised, mean-teacher]
      published: [0.62, 0.69]
    catinstseg:
      test: catinstseg
      set: {data.labeled: null}
      factors:
        method.name: [supervised, mean-teacher]
      published: [0.64, 0.71]
