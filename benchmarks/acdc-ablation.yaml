# The ablation behind docs/results.md. It takes the search described there as its --base.
study:
  title: Mean Teacher on ACDC cardiac MRI
  note: ACDC (Bernard et al., IEEE TMI 2018), scored on 10 of its 20 test patients, with short CPU runs of a ResNet-18 U-Net at 128 pixels.
  seeds: 3
ablation:
  reference: {method.name: supervised}
  tables:
    labels:
      factors:
        labels:
          3 patients: {data.labeled: [038, 050, 099]}
          7 patients: {data.labeled: [021, 038, 049, 050, 058, 099, 100]}
        method.name: [supervised, mean-teacher]
    lambda:
      factors:
        method.lambda: [0.1, 1]
