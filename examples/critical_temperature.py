"""The critical temperature of the 3D ±J spin glass, from its correlation length."""

from _figure import FOLDER, SMALL, figure

import isinglass as ig

store = FOLDER / "critical_temperature.db"  # an interrupted run resumes from here
temperatures = [1.0, 1.05, 1.1, 1.15, 1.2, 1.25, 1.3]
instances = {3: 20, 4: 20} if SMALL else {4: 40_000, 6: 40_000, 8: 16_000, 12: 3200}

for size, count in instances.items():
    options = {"instances": count, "store": store, "seed": 1, "workers": 1 if SMALL else None}
    ig.study.spin_glass(3, [size], temperatures=temperatures, **options)
found = ig.study.curves(ig.study.load(store))

with figure(2) as (left, right):
    ig.plots.curves(found, left)
    if found.crossing:
        ig.plots.collapse(found, right)
        value, stderr, *_ = found.crossing
        print(f"Tc = {value:.3f} ± {stderr:.3f}, nu = {found.nu:.1f}")
