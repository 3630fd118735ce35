name: simulated screen
datasets:
  screen:
    measurements: {path: sites.csv, scale: log2}
    samples: samples.csv
    treatments: treatments.csv
    viability: {path: viability.csv, scale: fraction}
    control: ctrl
  plate: {plates: plate.csv, plate_maps: map.csv}
  courses:
    measurements: {path: courses.csv, scale: log2}
    samples: times.csv
  matrix:
    viability: {path: matrix.csv, scale: fraction}
priors: {kinases: prior.csv}
ode_models: {chain: model.ant}
analyses:
  overview: {kind: explore, dataset: screen}
  net: {kind: network, method: dionesus, dataset: screen}
  blend: {kind: network, top_k: 30, dataset: screen}
  both:
    kind: compare
    networks: [net, blend]
  forecast: {kind: predict, network: net}
  survival:
    kind: response
    methods: [pls_vip, single]
    permutations: 19
    dataset: screen
  candidates: {kind: targets, network: net, response: survival, driver: SUB0_S1, min_confidence: 1}
  changes: {kind: differential, dataset: screen}
  activity: {kind: kinase_activity, contrasts: changes, prior: kinases}
  states: {kind: gmm, contrasts: changes, method: p_value}
  mixtures: {kind: gmm, contrasts: changes, method: mixture}
  routes:
    kind: logic
    gmm: states
    prior: kinases
    conditions: [c12]
    models: 100
    generations: 10
  which:
    kind: target_test
    candidates:
      a: [KINA]
      b: [KINB]
    gmm: states
    prior: kinases
    conditions: [c12]
    models: 100
    generations: 10
  pairs: {kind: synergy, dataset: matrix}
  wells: {kind: plates, dataset: plate}
  curves: {kind: dose_response, dataset: plate}
  course:
    kind: simulate
    model: chain
    duration: 10
    points: 21
    solver: roadrunner
    input: L
    levels:
    - {from: 0.25, to: 3, step: 0.25}
  groups:
    kind: dynamic_clusters
    shuffles: 20
    level_shuffles: 5
    model: chain
    duration: 10
    points: 21
    solver: roadrunner
    input: L
    levels:
    - {from: 0.25, to: 3, step: 0.25}
  measured: {kind: dynamic_clusters, dataset: courses, shuffles: 20}
  code:
    kind: encoding
    outputs: [B]
    model: chain
    duration: 10
    points: 21
    solver: roadrunner
    input: L
    levels:
    - {from: 0.25, to: 3, step: 0.25}
  removals:
    kind: knockouts
    outputs: [D]
    model: chain
    duration: 10
    points: 21
    solver: roadrunner
  noise: {kind: robustness, draws: 5, model: chain, duration: 10, points: 21, solver: roadrunner}
  drugs:
    kind: virtual_drugs
    outputs: [D]
    drugs:
      drug_a:
        inhibits: [k1]
        ic50: 1
      drug_b:
        inhibits: [k2]
        ic50: 1
    pairs:
    - [drug_a, drug_b]
    mutants:
      fast: {k1: 20}
    model: chain
    duration: 10
    points: 21
    solver: roadrunner
