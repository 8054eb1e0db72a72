package assets_test

import "testing"

// kubeadmBesideKubelet stands in for the unit of `kubeadm init` on a host whose kubelet is starting the controllers' pods.
const kubeadmBesideKubelet = `
systemd_run() {
  for name in controller-manager scheduler; do
    [ -e /etc/kubernetes/$name.conf ] || [ ! -e /kubelet-runs ] || : >/etc/kubernetes/$name.conf
    case "$*" in *kubeconfig/$name*) continue ;; esac
    [ ! -e /etc/kubernetes/$name.conf ] || return 1
    printf 'server: own\nclient-key-data: new\n' >/etc/kubernetes/$name.conf
  done
}
[ -z "${BASH:-}" ] || shopt -s expand_aliases
alias systemd-run=systemd_run`

func TestASecondInitLeavesThePodsTheirKubeconfigs(t *testing.T) {
	const whole = "server: loopback\nclient-key-data: old\n"
	for name, each := range map[string]struct {
		has  files
		want string
	}{
		"beside a kubelet":  {files{"/kubelet-runs": "", "/etc/kubernetes/scheduler.conf": whole}, whole},
		"after a power cut": {files{"/etc/kubernetes/scheduler.conf": ""}, "server: loopback\nclient-key-data: new\n"},
	} {
		t.Run(name, func(t *testing.T) {
			eachShell(t, func(t *testing.T, s sandbox) {
				s.has(each.has)
				s.has(files{"/etc/kubernetes/controller-manager.conf": whole, "/var/lib/kubejet/host-etcd": "", "/var/lib/kubejet/rendered/.keep": ""})
				want := files{"controller-manager.conf": whole, "scheduler.conf": each.want}
				for _, pod := range []string{"apiserver", "controller-manager", "scheduler"} {
					want["manifests/kube-"+pod+".yaml"] = pod
					s.write(s.root+"/etc/kubernetes/manifests/kube-"+pod+".yaml", pod)
				}
				if out, err := s.onHost(kubeadmBesideKubelet, "init", nil, "/bin", "addon", "loopback"); err != nil {
					t.Fatal(err, out)
				}
				s.expect(s.root+"/etc/kubernetes", want)
			})
		})
	}
}
