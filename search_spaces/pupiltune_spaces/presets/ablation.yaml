# A small ablation to edit: Mean Teacher against the baseline, then λ, α and noise one at a time.
method: {name: mean-teacher}
study: {seeds: 3}
ablation:
  reference: {method.name: supervised}   # each row is tested against itself with this change
  factors:                               # one table each
    method.name: [supervised, mean-teacher]
    method.lambda: [0.01, 0.1, 1, 10]
    method.alpha: [0.9, 0.99, 0.995, 0.999]
    method.noise.type: [none, gaussian, blur, impulse]
