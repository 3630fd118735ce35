# Mouse CD4+ T cells, stimulated through their receptor and enriched for phosphotyrosine: one biological replicate,
# injected three times at each of six times. Data: Locard-Paulet et al. 2020, Mol. Syst. Biol., doi:10.15252/msb.20209524.
# The prior is PhosphoSitePlus of 2018 (Hornbeck et al. 2012; www.phosphosite.org), for non-commercial use only.
# The pathways are Reactome's, from MSigDB 7.0 (CC BY 4.0). The first run downloads the three files, 4 MB.
name: t_cell_example
datasets:
  t_cells:
    measurements:
      path: downloads/Phospho (STY)Sites.txt
      url: https://raw.githubusercontent.com/mlocardpaulet/TCR_ABStim2018/ec31ffc98f8c0f17d26ba0d4e2084aa347a0988a/RAW/pYIP/Phospho%20(STY)Sites_ProFI-S4_pYIP_R1.txt
      sha256: 3c5429cb8960a13c0dbd52a698ac85dba8234f841ae3e7b44f876d87918866a6
    samples: samples.csv
    control: resting
priors:
  phosphositeplus:
    path: downloads/Kinase_Substrate_Dataset
    url: https://raw.githubusercontent.com/mlocardpaulet/TCR_ABStim2018/cc6fcad89c5c/PhosphoSitePlus_20180817/Kinase_Substrate_Dataset
    sha256: 9334bea6311701b3b0be3348b0750c9d4c207b6210f2ffd322ede1ccb551b0ea
    organism: mouse
gene_sets:
  reactome:
    path: downloads/reactome.gmt
    url: https://raw.githubusercontent.com/broadinstitute/ssGSEA2.0/532719b6ba8cdafdab71ec6c0f632145d370df5a/db/msigdb/c2.cp.reactome.v7.0.symbols.gmt
    sha256: c294f0c776e923e84a6f325895f0e46665be3066f4e63463f97cb5bf8e1dcb37
analyses:
  changes: {kind: differential, dataset: t_cells}
  activity: {kind: kinase_activity, contrasts: changes, prior: phosphositeplus}
  pathways: {kind: enrichment, contrasts: changes, gene_sets: reactome}
  states: {kind: gmm, contrasts: changes}
  routes: {kind: logic, gmm: states, prior: phosphositeplus, conditions: [stimulated], targets: [Lck]}
