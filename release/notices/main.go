// Command notices writes the SBOM and the licence notices of what a program's builds have linked.
//
//	notices PREFIX BINARY...
package main

import (
	"bytes"
	"cmp"
	"debug/buildinfo"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	cdx "github.com/CycloneDX/cyclonedx-go"
	"golang.org/x/mod/module"
)

func main() {
	if len(os.Args) < 3 {
		fmt.Fprintln(os.Stderr, "usage: notices PREFIX BINARY...")
		os.Exit(2)
	}
	if err := run(os.Args[1], os.Args[2:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// run asks the binaries, since `go list -m all` fails on the modules that Kubernetes requires and nothing uses.
func run(prefix string, binaries []string) (err error) {
	var build *buildinfo.BuildInfo
	linked := map[string]module.Version{}
	for _, binary := range binaries {
		if build, err = buildinfo.ReadFile(binary); err != nil {
			return err
		}
		for _, each := range build.Deps {
			linked[each.Path] = module.Version{Path: each.Path, Version: each.Version}
		}
	}
	modules := slices.SortedFunc(maps.Values(linked), func(a, b module.Version) int { return cmp.Compare(a.Path, b.Path) })
	text, err := notices(build, modules)
	if err != nil {
		return err
	}
	var document bytes.Buffer
	err = cdx.NewBOMEncoder(&document, cdx.BOMFileFormatJSON).SetPretty(true).Encode(sbom(build, modules))
	return errors.Join(err, os.WriteFile(prefix+".cdx.json", document.Bytes(), 0o644), os.WriteFile(prefix+".notices.txt", text, 0o644))
}

func sbom(build *buildinfo.BuildInfo, modules []module.Version) *cdx.BOM {
	component := func(kind cdx.ComponentType, name, version string) cdx.Component {
		purl := "pkg:golang/" + name + "@" + strings.ReplaceAll(version, "+", "%2B")
		return cdx.Component{BOMRef: purl, Type: kind, Name: name, Version: version, PackageURL: purl}
	}
	components := []cdx.Component{component(cdx.ComponentTypeLibrary, "stdlib", strings.TrimPrefix(build.GoVersion, "go"))}
	for _, each := range modules {
		components = append(components, component(cdx.ComponentTypeLibrary, each.Path, each.Version))
	}
	bom := cdx.NewBOM()
	bom.Metadata, bom.Components = &cdx.Metadata{Component: new(component(cdx.ComponentTypeApplication, build.Path, build.Main.Version))}, &components
	return bom
}

var (
	noticeFile = regexp.MustCompile(`(?i)^(licen[cs]e|copying|notice|patents)([-._].*)?$`)
	// notLinked are the folders of a module that hold no code of its packages.
	notLinked = []string{"testdata", "vendor", "LICENSES"}
)

func notices(build *buildinfo.BuildInfo, modules []module.Version) ([]byte, error) {
	folders, err := exec.Command("go", "env", "GOROOT", "GOMODCACHE").Output()
	if err != nil {
		return nil, err
	}
	root, cache, _ := strings.Cut(strings.TrimSpace(string(folders)), "\n")
	own, err := os.ReadFile(filepath.Join(root, "LICENSE"))
	if err != nil {
		return nil, err
	}
	text := bytes.NewBufferString(path.Base(build.Path) + " contains the following software. The source of each is its Go module of that name and version.\n")
	section := func(title string, content []byte) {
		fmt.Fprintf(text, "\n%s\n%s\n\n%s\n", strings.Repeat("=", 79), title, bytes.TrimSpace(content))
	}
	section("Go "+strings.TrimPrefix(build.GoVersion, "go"), own)
	for _, each := range modules {
		escaped, _ := module.EscapePath(each.Path) // the toolchain has accepted it
		files, err := noticesIn(os.DirFS(filepath.Join(cache, escaped+"@"+each.Version)))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", each, err)
		}
		for _, name := range slices.Sorted(maps.Keys(files)) {
			section(each.String()+", "+name, files[name])
		}
	}
	return text.Bytes(), nil
}

// noticesIn also takes those of code that a module has copied from others.
func noticesIn(tree fs.FS) (map[string][]byte, error) {
	files := map[string][]byte{}
	err := fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case entry.IsDir() && slices.Contains(notLinked, entry.Name()):
			return fs.SkipDir
		case !entry.IsDir() && noticeFile.MatchString(entry.Name()) && path.Ext(name) != ".go":
			files[name], err = fs.ReadFile(tree, name)
		}
		return err
	})
	if err == nil && len(files) == 0 {
		err = errors.New("it has no licence file")
	}
	return files, err
}
