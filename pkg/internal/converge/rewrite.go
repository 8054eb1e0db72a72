package converge

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/pki"
	"github.com/kubejet/kubejet/pkg/internal/probe"
	"github.com/kubejet/kubejet/pkg/internal/remote"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// Rewrite changes files whose content is known only during the run, such as keys. It has no way back, and so is for edits that can be repeated.
type Rewrite struct {
	// Patterns are those of the shell, and choose the files.
	Patterns []string
	Edit     func(pki.Files) error
	// Pending are the restarts that the host owes from then on.
	Pending []string
	// Mark, if it has a path, is written last, and so tells a later run that all else has been.
	Mark File
}

// Apply reads the files of the job's host, and writes back those that the edit has changed.
func (r Rewrite) Apply(ctx context.Context, job *step.Job) error {
	archive, err := job.Host.Run(ctx, remote.Command{
		Name: "rewrite-files", Script: render.Script("rewrite-files"), Args: append([]string{"read"}, r.Patterns...), Secret: true,
	})
	if err != nil {
		return err
	}
	before, err := probe.ReadFiles(archive)
	if err != nil {
		return err
	}
	files := pki.Files{}
	for path, file := range before {
		files[path] = file.Content
	}
	if err := r.Edit(files); err != nil {
		return err
	}
	var changed []File
	for _, path := range slices.Sorted(maps.Keys(files)) {
		if !bytes.Equal(files[path], before[path].Content) {
			changed = append(changed, File{Path: path, Content: files[path], Secret: true})
		}
	}
	if r.Mark.Path != "" {
		changed = append(changed, r.Mark)
	}
	if len(changed) == 0 {
		return nil
	}
	return WriteFiles(ctx, job, r.Pending, changed...)
}

// WriteFiles replaces files on the job's host, all or none, and keeps no copy of the old ones. A file that exists keeps its owner and its mode.
func WriteFiles(ctx context.Context, job *step.Job, pending []string, files ...File) error {
	paths := lists.Map(files, func(file File) string { return file.Path })
	return job.DoScript(ctx, "rewrite-files", Archive(files), append([]string{"write", strings.Join(pending, " ")}, paths...)...)
}

// credentialFiles are all places in which kubeadm, kubespray or kubejet keep a certificate or a key.
var credentialFiles = strings.Fields(`/etc/kubernetes/*.conf /root/.kube/config
	/etc/kubernetes/pki/*.crt /etc/kubernetes/pki/*.key /etc/kubernetes/pki/sa.pub /etc/kubernetes/pki/etcd/*.crt /etc/kubernetes/pki/etcd/*.key
	/var/lib/kubelet/pki/kubelet-*-current.pem /etc/ssl/etcd/ssl/*.pem /etc/calico/certs/* /etc/cilium/certs/*
	/usr/local/share/ca-certificates/etcd-ca.crt /etc/pki/ca-trust/source/anchors/etcd-ca.crt`)

// CredentialFiles are the patterns for all of the host's certificates and keys, with those that a setting has put in a place of its own.
func (t Target) CredentialFiles() []string {
	patterns := slices.Clone(credentialFiles)
	for _, certificate := range t.Seen.Certificates {
		if stem := strings.TrimSuffix(certificate.Path, path.Ext(certificate.Path)); certificate.Elsewhere {
			patterns = append(patterns, certificate.Path, stem+".key", stem+"-key.pem")
		}
	}
	return patterns
}

// HeldAuthority is one of the cluster's CAs, and a host that has it.
type HeldAuthority struct {
	Path        string
	Certificate []byte
	// Holder has its key, and is "" if no host that was reached has.
	Holder string
}

// Authorities are the CAs that the cluster uses.
func (s Scope) Authorities() (all []HeldAuthority) {
	for _, ca := range slices.Sorted(maps.Keys(spec.Authorities)) {
		if strings.Contains(ca, spec.Etcd) && (ca == spec.EtcdCACert) != s.Site.HostEtcd {
			continue
		}
		held := HeldAuthority{Path: ca}
		for _, t := range s.Hosts() {
			if content := t.Seen.Files[ca].Content; content != nil && t.Seen.Present[spec.Authorities[ca]] && held.Holder == "" {
				held.Certificate, held.Holder = content, t.Name
			} else if held.Certificate == nil {
				held.Certificate = content
			}
		}
		all = append(all, held)
	}
	return all
}

// Read fetches the CA with its key.
func (a HeldAuthority) Read(ctx context.Context, hosts map[string]remote.Runner) (*pki.Authority, error) {
	return pki.Read(ctx, hosts[a.Holder], a.Path, spec.Authorities[a.Path])
}

// CAReader gives the cluster's CA with its key.
type CAReader func(context.Context, *step.Job) (*pki.Authority, error)

// KeyMissing is the refusal for work that needs the CA's key, or nil if a host has that. What completes "so kubejet cannot".
func (a HeldAuthority) KeyMissing(what string) error {
	if a.Holder != "" {
		return nil
	}
	return &fail.Problem{
		Kind: fail.Refused, ID: "ca-missing", Cause: fmt.Sprintf("no host that was reached has the key %s, so kubejet cannot %s", spec.Authorities[a.Path], what),
		Next: "Put the key there on the control planes and run `kubejet apply`, then run the same command again.",
	}
}

// ClusterCA is the CA of the API and the kubelets.
func (s Scope) ClusterCA() HeldAuthority {
	ca, _ := lists.Find(s.Authorities(), func(each HeldAuthority) bool { return each.Path == spec.CACert })
	return ca
}

// Why is a part's one fault, or none if the reason is "".
func Why(reason string) []step.Change {
	return lists.Map(lists.NonZero([]string{reason}), Fault)
}
