package flux

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/fluxcd/pkg/sourceignore"
	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// This file finds the repository that the folder is in, and gives the files of a source that stands for it.

const (
	gitRepository, externalArtifact = "GitRepository", "ExternalArtifact"
	generatorGroup, operatorGroup   = "source.extensions.fluxcd.io", "fluxcd.controlplane.io"
	// fluxSystem is what Flux's bootstrap calls its namespace, its source and its Kustomization.
	fluxSystem = "flux-system"
)

// ancestors are the folder and those above it, nearest first. They are relative if the folder is.
func ancestors(dir string) (all []string) {
	for above := canonical(dir); ; above = filepath.Dir(above) {
		if canonical(dir) != above {
			dir = above
		}
		if all, dir = append(all, dir), filepath.Join(dir, ".."); above == filepath.Dir(above) {
			return all
		}
	}
}

// gitRoot is the nearest folder with .git, or "".
func gitRoot(dir string) string {
	root, _ := lists.Find(ancestors(dir), func(above string) bool { return exists(above, ".git") })
	return root
}

// guessRoot is for a copy that has lost its .git. It is the nearest folder that has the path of the most layers, or "".
func guessRoot(dir string, layers []*layer) (root string) {
	most := 0
	for _, above := range ancestors(dir) {
		fitting := lists.Filter(layers, func(l *layer) bool {
			return l.SourceRef.Kind != externalArtifact && filepath.Join("/", l.Path) != "/" && exists(above, l.Path)
		})
		if len(fitting) > most {
			root, most = above, len(fitting)
		}
	}
	return root
}

// rootWith is the repository's folder. If that is still unknown, it is the nearest one that has this path.
func (f *folder) rootWith(path string) string {
	if f.root == "" && filepath.Join("/", path) != "/" {
		f.root, _ = lists.Find(ancestors(f.dir), func(above string) bool { return exists(above, path) })
	}
	return cmp.Or(f.root, f.dir)
}

var remoteURL = regexp.MustCompile(`(?m)^\s*url\s*=\s*(\S+)`)

// repositoryName is the same for the https and the ssh address of one repository.
func repositoryName(url string) string {
	words := strings.FieldsFunc(strings.TrimSuffix(strings.TrimRight(strings.ToLower(url), "/"), ".git"), func(r rune) bool { return r == '/' || r == ':' })
	return strings.Join(words[max(0, len(words)-2):], "/")
}

// isOwn reports whether a source stands for the repository that the folder is in. If not, it refuses the document that refers to it.
func (f *folder) isOwn(doc document, ref reference) bool {
	id := ref.in(doc)
	source, defined := f.find(sourceGroup, ref.Kind, id)
	url := specOf[struct{ URL string }](source).URL
	config, _ := os.ReadFile(filepath.Join(f.root, ".git", "config"))
	remotes := lists.Map(remoteURL.FindAllSubmatch(config, -1), func(match [][]byte) string { return repositoryName(string(match[1])) })
	repositories := lists.Filter(f.documents, func(each document) bool { return each.Kind == gitRepository && each.group() == sourceGroup })
	switch {
	// Flux's bootstrap makes its source, which the repository need not hold.
	case id.Name == fluxSystem || !defined && ref.Kind == gitRepository:
	case f.bootstrap != nil && f.bootstrap.SourceRef.Kind == ref.Kind && f.bootstrap.SourceRef.in(f.bootstrap.doc) == id:
	case slices.Contains(remotes, repositoryName(url)):
	// With no remote to go by, a lone repository is this one.
	case len(remotes) == 0 && f.bootstrap == nil && ref.Kind == gitRepository && len(repositories) == 1 && !slices.ContainsFunc(f.documents, readsFluxSystem):
	default:
		f.reject(doc, "comes from the "+ref.Kind+" "+id.String()+", which is not the repository that the folder is in",
			"Copy what it needs into this repository, and name the GitRepository flux-system as its source.")
		return false
	}
	return true
}

// readsFluxSystem reports whether a Kustomization has the source that Flux's bootstrap makes, which then is this repository.
func readsFluxSystem(doc document) bool {
	return doc.group() == layerGroup && specOf[layerSpec](doc).SourceRef.Name == fluxSystem
}

// tree is the files of a source.
type tree struct {
	files filesys.FileSystem
	root  string
	// ignore has the patterns that the source leaves out.
	ignore string
	// origins give, for a tree in memory, the file of this machine that each was copied from.
	origins map[string]string
}

func (t tree) onDisk(path string) string { return cmp.Or(t.origins[path], path) }

func (f *folder) tree(doc document, ref reference) (tree, bool) {
	if ref.Name == "" {
		f.reject(doc, "has no sourceRef", "Name the GitRepository flux-system as its source.")
		return tree{}, false
	} else if ref.Kind == externalArtifact {
		return f.generated(doc, ref.in(doc))
	}
	return tree{files: filesys.MakeFsOnDisk(), root: cmp.Or(f.root, f.dir), ignore: f.ignores[ref.in(doc)]}, f.isOwn(doc, ref)
}

// scan is the kustomization that Flux makes for a folder that has none: its YAML files, and its folders that have one. It is nil otherwise.
func (t tree) scan(dir string) *types.Kustomization {
	ignored := func(string) bool { return false }
	if t.origins == nil {
		ignored = sourceIgnores(canonical(t.root), t.ignore)
	}
	hasOwn := func(dir string) bool {
		return slices.ContainsFunc(konfig.RecognizedKustomizationFileNames(), func(name string) bool {
			return t.files.Exists(filepath.Join(dir, name)) && !ignored(filepath.Join(dir, name))
		})
	}
	if hasOwn(dir) {
		return nil
	}
	// kustomize refuses a kustomization that says nothing.
	made := &types.Kustomization{TypeMeta: types.TypeMeta{APIVersion: types.KustomizationVersion, Kind: types.KustomizationKind}, BuildMetadata: []string{types.OriginAnnotations}}
	_ = t.files.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err != nil || path == dir {
			return nil //nolint:nilerr // kustomize reports what cannot be read
		}
		name, _ := filepath.Rel(dir, path)
		// Flux filters file by file, so a later pattern can bring back one from an ignored folder.
		switch {
		case !info.IsDir() && slices.Contains([]string{".yaml", ".yml"}, filepath.Ext(path)) && !ignored(path):
			made.Resources = append(made.Resources, name)
		case info.IsDir() && hasOwn(path):
			made.Resources = append(made.Resources, name)
			return filepath.SkipDir
		case info.Name() == ".git" && info.IsDir():
			return filepath.SkipDir
		}
		return nil
	})
	return made
}

// sourceIgnores tells the files that Flux leaves out of a repository: its usual ones, those in .sourceignore, and those that the source names.
func sourceIgnores(root, named string) func(file string) bool {
	domain := strings.Split(root, string(filepath.Separator))
	patterns, _ := sourceignore.LoadIgnorePatterns(root, domain) // a file that cannot be read ignores nothing
	matcher := sourceignore.NewDefaultMatcher(append(patterns, sourceignore.ReadPatterns(strings.NewReader(named), domain)...), domain)
	return func(file string) bool { return matcher.Match(strings.Split(file, string(filepath.Separator)), false) }
}

// generator is the part of an ArtifactGenerator that says which files go where.
type generator struct {
	Sources []struct {
		Alias string `json:"alias"`
		reference
	} `json:"sources"`
	Artifacts []struct {
		Name string     `json:"name"`
		Copy []copyRule `json:"copy"`
	} `json:"artifacts"`
}

type copyRule struct {
	From, To, Strategy string
	Exclude            []string
}

// generatorOf finds the ArtifactGenerator that makes an ExternalArtifact, and its rules for that.
func (f *folder) generatorOf(id spec.AddonID) (document, []copyRule, bool) {
	for _, doc := range f.documents {
		if doc.group() != generatorGroup || doc.id().Namespace != id.Namespace {
			continue
		}
		for _, artifact := range specOf[generator](doc).Artifacts {
			if artifact.Name == id.Name {
				return doc, artifact.Copy, true
			}
		}
	}
	return document{}, nil, false
}

// generated makes an ExternalArtifact in memory.
func (f *folder) generated(user document, id spec.AddonID) (tree, bool) {
	made := tree{files: filesys.MakeFsInMemory(), root: "/artifact", origins: map[string]string{}}
	doc, rules, found := f.generatorOf(id)
	if !found {
		f.reject(user, "comes from the ExternalArtifact "+id.String()+", which no ArtifactGenerator of the folder makes", "Add that, or correct the name.")
		return made, false
	}
	for _, rule := range rules {
		alias, pattern, _ := strings.Cut(strings.TrimPrefix(rule.From, "@"), "/")
		for _, source := range specOf[generator](doc).Sources {
			if source.Alias == alias && !f.isOwn(doc, source.reference) {
				return made, false
			}
		}
		if rule.Strategy != "" && rule.Strategy != "Overwrite" {
			f.reject(doc, "copies with the strategy "+rule.Strategy+", which kubejet does not support", "Use Overwrite, or write the result into the repository.")
			return made, false
		}
		base, _ := doublestar.SplitPattern(pattern)
		if err := made.copy(f.rootWith(base), pattern, rule); err != nil {
			f.reject(doc, "cannot copy "+rule.From+": "+err.Error(), "Correct it. If the repository starts elsewhere, name its folder in kubejet_flux_root.")
			return made, false
		}
	}
	return made, true
}

// copy works as cp does: a pattern's matches and a folder's content keep their paths below it, and a file may get a new name.
func (t tree) copy(root, pattern string, rule copyRule) error {
	target := filepath.Join(t.root, filepath.Join("/", strings.TrimPrefix(rule.To, "@artifact")))
	base, _ := doublestar.SplitPattern(pattern)
	info, err := os.Stat(filepath.Join(root, pattern))
	if err == nil && info.IsDir() {
		target, base, pattern = filepath.Join(target, filepath.Base(pattern)), filepath.Clean(pattern), filepath.Clean(pattern)+"/**"
	}
	renames := err == nil && !info.IsDir() && !strings.HasSuffix(rule.To, "/")
	matches, err := doublestar.Glob(os.DirFS(root), pattern, doublestar.WithFilesOnly(), doublestar.WithFailOnPatternNotExist())
	for _, match := range matches {
		below, _ := filepath.Rel(base, match)
		if slices.ContainsFunc(rule.Exclude, func(excluded string) bool {
			return doublestar.MatchUnvalidated(excluded, match) || doublestar.MatchUnvalidated(excluded, below) || doublestar.MatchUnvalidated(excluded, filepath.Base(match))
		}) || strings.HasPrefix(match, ".git/") {
			continue
		}
		path := filepath.Join(target, below)
		if renames {
			path = target
		}
		content, readErr := os.ReadFile(filepath.Join(root, match))
		t.origins[path], err = filepath.Join(root, match), cmp.Or(err, readErr, t.files.WriteFile(path, content))
	}
	return err
}
