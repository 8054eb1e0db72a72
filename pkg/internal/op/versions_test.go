package op

import "testing"

func TestOldClustersResolveOnOldHosts(t *testing.T) {
	for _, version := range []string{"1.22.15", "1.23.16", "1.24.17", "1.28.15"} {
		w := blank(t, 1, 1, "kube_version: "+version)
		w.hosts["cp1"].Glibc.Minor, w.hosts["w1"].Glibc.Minor, w.hosts["w1"].Machine = 17, 31, "aarch64"
		same(t, "refusals of "+version, ids(w.apply().Refusals), []string{"version-too-old"})
	}
}
