# The paper's claims, and the rule that decides each one. Notebook 07 runs these rules as they are written.
#
# A claim holds for a backbone when `rule` is true in every row of `table` that belongs to that backbone
# and meets `where`. With no such row, it was not run. `low` and `high` are the ends of a 95% interval.
# Where the paper gives no threshold, the threshold is this project's.
- claim: Each isolated view shows its attribute
  section: "3.3"
  table: selectivity
  where: intended
  rule: accuracy >= (100 + chance) / 2
- claim: No removed attribute leaks strongly
  section: "3.3"
  table: selectivity
  where: not intended
  rule: low <= chance + 10
- claim: Texture is decoded less well than colour and shape
  section: "5"
  table: selectivity
  where: intended
  rule: (view == 'texture') == (accuracy == accuracy.min())
- claim: Reversals concentrate in oracle-positive regimes
  section: "4.1"
  table: table1
  rule: low > 0
- claim: Agreement with the oracle is high
  section: "4.1"
  table: table1
  rule: balanced_accuracy >= 75
- claim: The contrast survives every positive margin
  section: "1"
  table: epsilon_sweep
  where: epsilon > 0
  rule: low > 0
- claim: The pairs that the oracle reverses do reverse
  section: B
  table: table3
  where: oracle > 0
  rule: low > oracle / 2
- claim: The pair that the oracle never reverses seldom does
  section: B
  table: table3
  where: oracle == 0
  rule: high < 25
- claim: The two evidence modes agree strongly
  section: "4.2"
  table: mode_agreement
  rule: kappa > 0.6 and correlation > 0.8 and next_action > 80
- claim: Every wording gives a positive contrast
  section: "4.2"
  table: wordings
  rule: low > 0
- claim: The preferred evidence depends on the target
  section: "4.2"
  table: table4
  rule: low > 0
- claim: Derangement returns the contrast to chance
  section: "4.2"
  table: derangement
  where: queries == 'deranged'
  rule: abs(gamma) <= 10
- claim: The best fixed order is colour, texture, shape
  section: D
  table: adaptive_advantage
  rule: best_order == 'color > texture > shape'
- claim: An adaptive order beats the best fixed one
  section: D
  table: adaptive_advantage
  rule: low > 0
- claim: That advantage is no larger in oracle-positive regimes
  section: D
  table: adaptive_advantage
  rule: interaction_low <= 0
- claim: Replanning transfers between modes (exploratory)
  section: "4.3"
  table: table5
  where: transfer == 'mode'
  rule: low > 0
- claim: Replanning transfers to other wordings (exploratory)
  section: "4.3"
  table: table5
  where: transfer == 'wording'
  rule: low > 0
- claim: Replanning transfers between OpenCLIP and SigLIP (exploratory)
  section: "4.3"
  table: table5
  where: transfer == 'backbone' and source_backbone in [@openclip, @siglip] and target_backbone in [@openclip, @siglip]
  rule: low > 0
- claim: Transferred gains are larger in oracle-positive regimes (exploratory)
  section: "4.3"
  table: gain_by_sign
  where: transfer != 'same'
  rule: low > 0
