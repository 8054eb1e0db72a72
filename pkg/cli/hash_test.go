package cli_test

import (
	"os"
	"path/filepath"
	"testing"
)

func TestContentHash(t *testing.T) {
	files := map[string]string{
		"site/hosts.ini":                 "[kube_control_plane]\ncp1\n[kube_node]\ncp1\n",
		"site/group_vars/all/a.yml":      "kubelet_max_pods: 50\n",
		"site/addons/kustomization.yaml": "resources: [../../base]\n",
		"base/kustomization.yaml":        "resources: [wiki.yaml]\n",
		"base/wiki.yaml":                 "{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: wiki}, spec: {chart: {spec: {chart: ./wiki}}}}\n",
		"base/wiki/Chart.yaml":           "{apiVersion: v2, name: wiki, version: 1.0.0}\n",
		"base/wiki/values.yaml":          "replicas: 1\n",
	}
	// Each call has a folder of its own, as another admin's checkout has.
	hash := func(edited string) string {
		dir := t.TempDir()
		all := map[string]string{edited: "# edited\n"}
		for name, content := range files {
			all[name] = content + all[name]
		}
		for name, content := range all {
			path := filepath.Join(dir, name)
			if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil || os.WriteFile(path, []byte(content), 0o600) != nil {
				t.Fatal(path, err)
			}
		}
		return kubejet(t, "inventory", "check", "-i", dir+"/site/hosts.ini", "-o", "json").expect(t, 0).document(t).ContentHash
	}
	untouched := hash("site/README.md")
	if again := hash("site/notes.txt"); untouched == "" || again != untouched {
		t.Errorf("the same inventory has %q and %q", untouched, again)
	}
	for name := range files {
		if hash(name) == untouched {
			t.Errorf("an edit of %s does not show", name)
		}
	}
}
