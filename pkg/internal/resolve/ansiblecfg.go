package resolve

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/inventory"
	"github.com/kubejet/kubejet/pkg/internal/lists"
)

// This file reads the login settings of ansible.cfg. As in Ansible, the command line's flags outrank them, and the inventory outranks both.

type configuredLogin struct {
	user, keyFile, timeout      string
	args, commonArgs, extraArgs string
	port                        int
	// notice names the settings of the file that count, or is nil.
	notice *fail.Problem
}

var (
	// noHostKeys matches what turns the check of host keys off. Kubespray's own ansible.cfg has that, so it is no choice of the site's.
	noHostKeys = regexp.MustCompile(`(?i)-o\s*(UserKnownHostsFile[= ]/dev/null|StrictHostKeyChecking[= ](no|false|off))\b`)
	// multiplexing matches Ansible's usual ssh_args, which mean nothing to kubejet.
	multiplexing = regexp.MustCompile(`(?i)(^|\s)(-C\b|-o\s*(Control\w+|ConnectionAttempts)[= ]\S+)`)
)

// kubespraysTimeout is for slow sudo prompts. As a limit for connecting, it would have each host that is down hold a command up for five minutes.
const kubespraysTimeout = "300"

func readConfiguredLogin() (login configuredLogin, err error) {
	config, err := inventory.ReadConfig()
	if err != nil {
		return login, err
	}
	args := func(variable, key string) string {
		return strings.TrimSpace(multiplexing.ReplaceAllString(noHostKeys.ReplaceAllString(config.Text(variable, "ssh_connection", key), ""), ""))
	}
	login = configuredLogin{
		user: config.Text("ANSIBLE_REMOTE_USER", "defaults", "remote_user"), keyFile: config.File("ANSIBLE_PRIVATE_KEY_FILE", "defaults", "private_key_file"),
		timeout: cmp.Or(config.Text("ANSIBLE_SSH_TIMEOUT", "ssh_connection", "timeout"), config.Text("ANSIBLE_TIMEOUT", "defaults", "timeout")),
		args:    args("ANSIBLE_SSH_ARGS", "ssh_args"), commonArgs: args("ANSIBLE_SSH_COMMON_ARGS", "ssh_common_args"), extraArgs: args("ANSIBLE_SSH_EXTRA_ARGS", "ssh_extra_args"),
	}
	if login.timeout == kubespraysTimeout {
		login.timeout = ""
	}
	port := config.Text("ANSIBLE_REMOTE_PORT", "defaults", "remote_port")
	if login.port, err = strconv.Atoi(cmp.Or(port, "0")); err != nil {
		return login, &fail.Problem{Kind: fail.Usage, ID: "variable-invalid", Where: config.Path, Cause: "remote_port is " + port, Next: "Write a whole number from 1 to 65535."}
	}
	counting := lists.Filter([][3]string{
		{"defaults", "remote_user", login.user}, {"defaults", "remote_port", port}, {"defaults", "private_key_file", login.keyFile}, {"defaults", "timeout", login.timeout},
		{"ssh_connection", "ssh_args", login.args}, {"ssh_connection", "ssh_common_args", login.commonArgs}, {"ssh_connection", "ssh_extra_args", login.extraArgs},
	}, func(setting [3]string) bool { return setting[2] != "" && config.InFile(setting[0], setting[1]) != "" })
	if len(counting) > 0 {
		login.notice = &fail.Problem{
			ID: "ansible-config", Where: config.Path, Next: "Nothing needs to change. kubejet looks for this file in the same places as Ansible.",
			Cause: "SSH logins use these settings of this file, unless the inventory says otherwise: " + strings.Join(lists.Map(counting, func(setting [3]string) string { return setting[1] }), ", "),
		}
	}
	return login, nil
}

// sshArgs are a host's options for ssh, in Ansible's order, in which the first value wins.
func (r *reader) sshArgs() string {
	configured, connect := r.inv.configuredLogin, ""
	if timeout := cmp.Or(r.Text(r.First("ansible_ssh_timeout", "ansible_timeout")), configured.timeout); timeout != "" {
		connect = "-o ConnectTimeout=" + timeout
	}
	return strings.Join(lists.NonZero([]string{
		cmp.Or(r.Words("ansible_ssh_args"), configured.args), connect,
		cmp.Or(r.Words("ansible_ssh_common_args"), configured.commonArgs), cmp.Or(r.Words("ansible_ssh_extra_args"), configured.extraArgs),
	}), " ")
}
