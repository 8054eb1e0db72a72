package main

import (
	"os"
	"testing"
)

func TestMerge(t *testing.T) {
	dir := t.TempDir() + "/"
	whole := func(version string) (rows string) {
		for _, program := range []string{"kubeadm", "kubectl", "kubelet"} {
			rows += program + "\t" + version + "\tamd64\tA\n" + program + "\t" + version + "\tarm64\tB\n"
		}
		return rows
	}
	for name, content := range map[string]string{
		"releases.yaml": `"1.33": {kube_version: 1.33.1}` + "\n" + `"1.34": {kube_version: 1.34.9, etcd_version: 3.6.1}`,
		"checksums.tsv": "etcd\t3.5.1\tamd64\tC\netcd\t3.6.1\tamd64\tD\n",
		"charts.tsv":    "metallb\t0.15.3\t0.15.3\tE\n",
		"found":         "# three more words\nformat 1\netcd 3.5.2 amd64 F\nmetallb 0.16.0 0.16.1 G\n" + whole("1.34.10") + "kubelet 1.34.11 amd64 H\n",
	} {
		if err := os.WriteFile(dir+name, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if err := merge(dir+"found", dir); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{
		"releases.yaml": `"1.33": {kube_version: 1.33.1}` + "\n" + `"1.34": {kube_version: 1.34.10, etcd_version: 3.6.1}`,
		"checksums.tsv": "etcd\t3.5.1\tamd64\tC\netcd\t3.5.2\tamd64\tF\netcd\t3.6.1\tamd64\tD\n" + whole("1.34.10") + "kubelet\t1.34.11\tamd64\tH\n",
		"charts.tsv":    "metallb\t0.15.3\t0.15.3\tE\nmetallb\t0.16.0\t0.16.1\tG\n",
	} {
		if got, _ := os.ReadFile(dir + name); string(got) != want {
			t.Errorf("%s is\n%s\nwant\n%s", name, got, want)
		}
	}
}
