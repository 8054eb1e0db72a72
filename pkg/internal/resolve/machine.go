package resolve

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/vars"
)

const bastionName = "bastion"

var sysctlName = regexp.MustCompile(`^[a-z][\w-]*([./][\w-]+)+$`)

// Machine is what is needed to reach and probe one of the cluster's hosts.
func (inv *Inventory) Machine(name string) (*spec.Machine, error) {
	r := inv.reader(inv.source.Host(name).WithFacts(assumedFacts()))
	machine := &spec.Machine{
		Name: name, ControlPlane: inv.controlPlanes[name], Worker: inv.workers[name], Etcd: inv.etcd[name], Login: r.login(),
		BinDir: r.Path("bin_dir"), ProxyDir: r.Path("nginx_config_dir"), APIPort: r.Port("kube_apiserver_port"), EtcdDir: r.Path("etcd_data_dir"),
		StorageDir:       r.Path("containerd_storage_dir"),
		ContainerManager: r.Text(r.IfDefined("container_manager")), EtcdDeployment: r.Text(r.IfDefined("etcd_deployment_type")),
		Sysctls: map[string]string{
			"net.ipv4.ip_forward": "1", "net.bridge.bridge-nf-call-iptables": "1", "net.bridge.bridge-nf-call-ip6tables": "1",
		},
	}
	api := r.apiPath()
	if machine.APIEndpoint = api.Endpoint(); machine.ControlPlane {
		machine.APIEndpoint = api.Loopback()
	}
	if r.Text("loadbalancer_apiserver_type") == spec.HAProxy {
		machine.ProxyDir = r.Path("haproxy_config_dir")
	}
	if r.Flag("ipv6_stack") {
		machine.Sysctls["net.ipv6.conf.all.forwarding"] = "1"
	}
	maps.Copy(machine.Sysctls, r.sysctls())
	if bastion := inv.source.Host(bastionName); bastion != nil && name != bastionName {
		through := inv.reader(bastion)
		machine.Login.Bastion = new(through.login())
		r.Problems = append(r.Problems, through.Problems...)
	}
	return machine, r.Err()
}

// Sysctl is the value that additional_sysctl gives a host, or "".
func (inv *Inventory) Sysctl(name, key string) string {
	if !inv.Has(name) {
		return ""
	}
	return inv.reader(inv.source.Host(name).WithFacts(assumedFacts())).sysctls()[key]
}

// UnlistedMachine returns a Machine for a host that is no longer in the inventory, with the login settings of a listed host of the same role.
// Only the name and roles of former are used.
func (inv *Inventory) UnlistedMachine(former spec.Machine, address string) (*spec.Machine, error) {
	peer := inv.names[len(inv.names)-1]
	if former.ControlPlane {
		peer = inv.names[0]
	} else if former.Dedicated() {
		peer = inv.EtcdHosts(true)[0]
	}
	machine, err := inv.Machine(peer)
	machine.Name, machine.ControlPlane, machine.Worker, machine.Etcd = former.Name, former.ControlPlane, former.Worker, former.Etcd
	machine.Login.Name, machine.Login.Address, machine.Login.Local = former.Name, address, false
	return machine, err
}

func (r *reader) login() spec.Login {
	flags, configured := r.inv.options, r.inv.configuredLogin
	login := spec.Login{
		Name:           r.Host.Name(),
		Address:        cmp.Or(r.Text(r.First("ansible_ssh_host", "ansible_host")), r.Host.Name()),
		Port:           cmp.Or(r.Port(r.First("ansible_ssh_port", "ansible_port")), configured.port),
		User:           cmp.Or(r.Text(r.First("ansible_ssh_user", "ansible_user")), flags.User, configured.user),
		KeyFile:        cmp.Or(r.Text(r.First("ansible_ssh_private_key_file", "ansible_private_key_file")), flags.KeyFile, configured.keyFile),
		Password:       cmp.Or(r.Secret(r.First("ansible_ssh_password", "ansible_ssh_pass", "ansible_password")), flags.Password),
		BecomePassword: cmp.Or(r.Secret(r.First("ansible_sudo_pass", "ansible_become_pass", "ansible_become_password")), flags.BecomePassword),
		SSHArgs:        r.sshArgs(),
	}
	switch connection := r.Text("ansible_connection"); strings.TrimPrefix(connection, "ansible.builtin.") {
	case "local":
		login.Local = true
	case "", "ssh", "smart", "paramiko", "paramiko_ssh":
	default:
		r.Invalid("ansible_connection", fmt.Sprintf("is %q", connection), "Use ssh or local.")
	}
	return login
}

func (r *reader) sysctls() map[string]string {
	const name = "additional_sysctl"
	var entries []struct{ Name, Value vars.Text }
	r.Decode(name, "a list of name and value", &entries)
	sysctls := map[string]string{}
	for _, entry := range entries {
		if !sysctlName.MatchString(string(entry.Name)) {
			r.Invalid(name, fmt.Sprintf("names %q, which is not the name of a sysctl", entry.Name), "Write the name like vm.max_map_count.")
			continue
		}
		sysctls[string(entry.Name)] = strings.Join(strings.Fields(string(entry.Value)), " ")
	}
	return sysctls
}
