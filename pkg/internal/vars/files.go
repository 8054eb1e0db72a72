package vars

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/catalogue"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// File names the variables of one release file. Kubespray has each checksum twice: alone, and in a table by architecture and version.
type File struct {
	Name, Version, URL, Checksum, Table string
	// Known is its name in the catalogue, if that is not Name.
	Known string
}

const ChecksumAdvice = "Write it as sha256: and the 64 digits that sha256sum prints."

var ChecksumForm = regexp.MustCompile(`^(sha256:[0-9a-f]{64}|sha512:[0-9a-f]{128})$`)

func WithAlgorithm(checksum string) string {
	if checksum = strings.ToLower(strings.TrimSpace(checksum)); !strings.Contains(checksum, ":") {
		return "sha256:" + checksum
	}
	return checksum
}

func (r *Reader) Artifact(f File, arch string) spec.Artifact {
	found := spec.Artifact{
		Name: f.Name, Version: r.Version(f.Version).String(), URL: r.URL(f.URL), Checksum: r.Text(f.Checksum),
		URLVariable: f.URL, ChecksumVariable: f.Checksum,
	}
	if found.URL == "" {
		r.Invalid(f.URL, "is empty", "Give the file's URL, or remove the variable.")
	}
	if found.Checksum == "" && r.Defined(f.Table) {
		var table map[string]map[string]Text
		r.Decode(f.Table, "a map of architectures to maps of versions to checksums", &table)
		found.Checksum = string(cmp.Or(table[arch][found.Version], table[arch]["v"+found.Version]))
	}
	found.Checksum = WithAlgorithm(cmp.Or(found.Checksum, r.Checksums().Of(cmp.Or(f.Known, f.Name), found.Version, arch)))
	switch {
	case r.Broken[f.Version]:
	case found.Checksum == "sha256:" && !r.Manages(facts.UnsetSettings) && r.Table("_kubejet_running")[f.Version] == found.Version:
		found.Checksum = spec.NoChecksum + f.Name + "-" + found.Version + "-" + arch
	case found.Checksum == "sha256:" && r.Defined(f.Version) && catalogue.Predates(cmp.Or(f.Known, f.Name), found.Version):
		r.Invalid(f.Version, "is "+found.Version+", which is older than all that kubejet has a checksum of",
			"Remove it, which gives a newer version. Or set "+f.Checksum+" to sha256:HEX from the project's release page.")
	case found.Checksum == "sha256:":
		r.Invalid(f.Checksum, "is needed: kubejet knows no checksum of "+catalogue.Row{Name: f.Name, Version: found.Version, Variant: arch}.Title(),
			CatalogueAdvice+" Or set it to sha256:HEX from the project's release page.")
	case !ChecksumForm.MatchString(found.Checksum):
		r.Invalid(f.Checksum, "is not a checksum", ChecksumAdvice)
	}
	return found
}

// Checksums are those of the catalogues, and those that the cluster was set up with. So a cluster that was upgraded from a bundle needs none later.
func (r *Reader) Checksums() catalogue.Checksums {
	recorded, _ := r.Value("_kubejet_checksums").(string)
	if recorded == "" {
		return r.catalogue
	}
	// Ignore errors: kubejet wrote the record itself, and a row that a newer kubejet's catalogue contradicts is not needed.
	rows, _ := catalogue.Checksums{}.Read("", strings.NewReader(recorded))
	return slices.Concat(r.catalogue, rows)
}

// CatalogueAdvice tells the user how to get the checksums of a release that kubejet does not know.
const CatalogueAdvice = "On a machine with internet, run `kubejet catalogue update`, and put the file that it writes beside the inventory."

// LocalPath resolves a path on the operator's machine. A relative path starts at the inventory's folder.
func (r *Reader) LocalPath(written string) string {
	if filepath.IsAbs(written) {
		return written
	}
	return filepath.Join(cmp.Or(r.Text("inventory_dir"), "."), written)
}

// Manifest returns a pod network's release manifest or chart. name is the artifact's name in the catalogue.
func (r *Reader) Manifest(name, versionVariable string) spec.Artifact {
	return r.Artifact(File{Name: name, Version: versionVariable, URL: "kubejet_cni_manifest_url", Checksum: "kubejet_cni_manifest_checksum"}, "any")
}

// renderedName is a private variable. The inventory's messages call it "it", and the caller names the user's variable and file.
const renderedName = "_kubejet_rendered"

// Rendered is a file of the operator's machine, filled in as a template with the host's variables.
func (r *Reader) Rendered(written string) (string, error) {
	template := r.On(r.Host.WithFacts(map[string]any{"_kubejet_template": r.LocalPath(written)}))
	var content Text
	template.Decode(renderedName, "text", &content)
	for _, problem := range template.Problems {
		problem.Where = ""
		problem.Cause = strings.TrimPrefix(problem.Cause, "cannot evaluate it: ")
	}
	return string(content), template.Err()
}
