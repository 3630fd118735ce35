"""One small experiment, as each search engine would write it. Made up here; only the layouts are real."""

MAXQUANT = """\
Proteins|Leading proteins|Protein|Gene names|Fasta headers|Localization prob|Amino acid|Intensity|Intensity___1|Intensity a|Intensity b|Intensity a___1|Intensity a___2|Intensity b___1|Intensity b___2|Reverse|Potential contaminant|Positions|Position
P31749|P31749|P31749|AKT1|>sp!P31749!AKT1_HUMAN Kinase OS=Homo sapiens GN=AKT1 PE=1|0.99|S|9|9|1000.5|2000|600.5|400|2000|0|||473|473
P28482|P28482|P28482|MAPK1|>sp!P28482!MK01_HUMAN Kinase OS=Homo sapiens GN=MAPK1 PE=1|0.75|Y|9|9|0|3000|0|0|3000|0|||187|187
P28482|P28482|P28482|MAPK1||0.5|T|9|9|70|80|70|0|80|0|||185|185
|REV__Q11111|REV__Q11111|||1|S|9|9|70|80|70|0|80|0|+||5|5
P02768|P02768|P02768|ALB||1|S|9|9|70|80|70|0|80|0||+|82|82
""".replace("|", "\t").replace("!", "|")

FILES = {
    "maxquant": MAXQUANT,
    "maxquant, tmt": """\
Protein,Gene names,Localization prob,Amino acid,Position,Reporter intensity corrected 1___1,Reporter intensity corrected 1 x___1,Reporter intensity corrected 1 x___2,Reporter intensity corrected 2 x___1,Reporter intensity 1 x___1,Reporter intensity count 1 x___1
P31749,AKT1,1,S,473,9,600.5,400,2000,7,1
P28482,MAPK1,1,Y,187,9,0,0,3000,7,1
""",
    "maxquant, silac": """\
Protein,Gene names,Localization prob,Amino acid,Position,Intensity,Intensity L,Intensity H,Intensity x,Intensity L x,Intensity H x,Ratio H/L normalized x
P31749,AKT1,1,S,473,9,9,9,9,1000.5,2000,2
P28482,MAPK1,1,Y,187,9,9,9,9,0,3000,NaN
""",
    "diann": """\
Protein,Protein.Names,Gene.Names,Residue,Site,Sequence,D:\\runs\\a.raw,D:\\runs\\b.d
P31749,AKT1_HUMAN,AKT1,S,473,PHFPQFSYSASGTA_,1000.5,2e+03
P28482,MK01_HUMAN,MAPK1,Y,187,HTGFLTEYVATRWYR,0,3000
cRAP-P02768,ALBU_HUMAN,ALB,S,82,KTCVADESAENCDKS,70,80
""",
    "spectronaut": """\
R.Condition,R.FileName,PG.Genes,PTM.ProteinId,PTM.ModificationTitle,PTM.Multiplicity,PTM.SiteAA,PTM.SiteLocation,PTM.SiteProbability,PTM.Quantity
x,a,AKT1,P31749,Phospho (STY),1,S,473,0.99,600.5
x,a,AKT1,P31749,Phospho (STY),2,S,473,0.9,400
y,b,AKT1,P31749,Phospho (STY),1,S,473,1,2000
x,a,MAPK1,P28482,Phospho (STY),1,Y,187,1,1
y,b,MAPK1,P28482,Phospho (STY),1,Y,187,1,3000
y,b,MAPK1,P28482,Phospho (STY),1,T,185,0.5,80
y,b,MAPK1,P28482,Oxidation (M),1,M,38,1,80
""",
    "spectronaut, pivot": """\
PG.Genes,PTM.ProteinId,PTM.ModificationTitle,PTM.SiteAA,PTM.SiteLocation,[1] a.raw.PTM.SiteProbability,[2] b.raw.PTM.SiteProbability,[1] a.raw.PTM.Quantity,[2] b.raw.PTM.Quantity
AKT1,P31749,Phospho (STY),S,473,0.99,1,1000.5,2000
MAPK1,P28482,Phospho (STY),Y,187,Filtered,1,Filtered,3000
MAPK1,P28482,Phospho (STY),T,185,0.5,0.5,70,80
""",
    "fragpipe": """\
Index,Gene,Protein,Protein ID,Best Localization Probability,a Localization Probability,a Intensity,b Intensity,a MaxLFQ Intensity,b MaxLFQ Intensity
P31749_S473,AKT1,sp|P31749|AKT1_HUMAN,P31749,0.99,1,1000.5,2000,7,7
P28482_Y187,MAPK1,sp|P28482|MK01_HUMAN,P28482,0.8,0,0,3000,7,7
P28482_T185,MAPK1,sp|P28482|MK01_HUMAN,P28482,0.5,0,70,80,7,7
P02768_S82,ALB,contam_sp|P02768|ALBU_HUMAN,P02768,1,0,70,80,7,7
""",
    "tmt_integrator": """\
Index,Gene,ProteinID,MaxPepProb,ReferenceIntensity,a,b
P31749_470_477_1_1_S473,AKT1,P31749,0.5,1500,1000.5,2000
P28482_181_190_1_1_Y187,MAPK1,P28482,1,1500,NA,3000
P28482_181_190_1_0,MAPK1,P28482,1,1500,70,80
""",
    "proteome_discoverer": """\
Contaminant,Master Protein Descriptions,Modifications in Master Proteins,Abundance F1 a,Abundance F2 b,Abundances Count F1 a
False,Kinase GN=AKT1,P31749 1xPhospho [S473(100)],600.5,2000,1
False,Kinase GN=AKT1,P31749 1xPhospho [S473(98.6)],400,,1
False,Kinase GN=MAPK1,P28482 1xPhospho [Y187(75)],,3000,1
False,Kinase GN=MAPK1,P28482 1xPhospho [T185(50)],70,80,1
False,Kinase GN=MAPK1,P28482 1xPhospho [T/Y],70,80,1
True,Albumin GN=ALB,P02768 1xPhospho [S82(100)],70,80,1
""",
    "site_matrix": """\
UniProt ID,Gene names,Score,Residue,Position,a,b,Average
P31749,AKT1,90,S,473,1000.5,2000,1500
P28482,MAPK1;MAPK3,80,Y,187, ,3000,3000
""",
}

GCT = """\
#1.3
2|3|3|5
id|pr_gene_symbol|pr_p100_phosphosite|pr_uniprot_id|a|b|c
pert_iname||||DMSO|drug|drug
pert_type||||ctl_vehicle|trt_cp|trt_cp
pert_time||||3|3|3
pert_time_unit||||h|h|h
provenance_code||||PRM+L2X|PRM+L2X|PRM+L2X
probe_S1|AKT1|S473|P31749|0|-1.5|NA
probe_2|MAPK1|Y187|P28482|1|2|3
""".replace("|", "\t")

PRIORS = {
    "phosphositeplus": b"010122\nLicence \xae\n\n"
    b"GENE\tKINASE\tKIN_ACC_ID\tKIN_ORGANISM\tSUB_ACC_ID\tSUB_GENE\tSUB_ORGANISM\tSUB_MOD_RSD\n"
    b"MTOR\tmTOR\tP42345\thuman\tP31749\tAKT1\thuman\tS473\nMtor\tmTOR\tQ9JLN9\tmouse\tP31750\tAkt1\tmouse\tS473\n"
    b"MTOR\tmTOR\tP42345\thuman\tP31750\tAkt1\tmouse\tS473\n",
    "omnipath": "enzyme\tsubstrate\tenzyme_genesymbol\tsubstrate_genesymbol\tresidue_type\tresidue_offset\tmodification\tsources\tncbi_tax_id\n"
    "P42345\tP31749\tMTOR\tAKT1\tS\t473\tphosphorylation\tKEA;SIGNOR\t9606\nQ09472\tP31749\tEP300\tAKT1\tK\t20\tacetylation\tSIGNOR\t9606",
    "signor": "ENTITYA;IDA;ENTITYB;IDB;EFFECT;MECHANISM;RESIDUE;TAX_ID;CELL_DATA\n"
    'MTOR;P42345;AKT1;P31749;down-regulates;phosphorylation;Ser473;9606;"a;b"\nMTOR;P42345;AKT1;P31749;unknown;binding;;9606;\n',
    "networkin": "#substrate\tposition\tid\tnetworkin_score\ttree\tsequence\nAKT1 (ENSP1)\t473\tMTOR\t9\tKIN\tHFPQFsYSASG\n"
    "AKT1 (ENSP1)\t474\tGRB2\t9\tSH2\tFPQFSySASGT\n",
    "sif": "MTOR 1 AKT1_S473\n",
}
