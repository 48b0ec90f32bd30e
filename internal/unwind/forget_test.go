package unwind

import "testing"

func TestUnusedSitesAreForgotten(t *testing.T) {
	eachFixture(t, "jdk25-chain", func(t *testing.T, _ string, f *Fixture) {
		u, last := f.replay(t, nil), f.Samples[len(f.Samples)-1]
		last.unwind(u)
		if u.Forget(last.Time + siteLife); len(u.sites) == 0 {
			t.Error("sites in use were forgotten")
		}
		if u.Forget(last.Time + siteLife + 1); len(u.sites) > 0 {
			t.Errorf("%d sites are left", len(u.sites))
		}
	})
}
