package main

import "context"

// upgrades times one minor version, with etcd, on clusters that each side has installed itself.
func (b *bench) upgrades(ctx context.Context) ([]row, error) {
	for range b.rounds {
		t := b.newTrial(ctx, nodes...)
		t.use(bridge, oldVersion)
		t.list(planes, workers)
		t.kubejet("apply", "--yes")
		t.settle()
		t.use(bridge+newEtcd, oldVersion, newVersion)
		if t.timed("upgrade", "upgrade", "--yes"); t.err != nil {
			return nil, t.err
		}

		t = b.newTrial(ctx, nodes...)
		t.script("install before the upgrade", oldVersion, "install", planes, workers)
		t.settle()
		if t.script("upgrade", newVersion, "upgrade", planes, workers); t.err != nil {
			return nil, t.err
		}
	}
	return append([]row{b.againstScript("upgrade", 0.22)}, b.floors("upgrade")...), nil
}
