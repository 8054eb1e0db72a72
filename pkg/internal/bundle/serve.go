package bundle

import (
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	oci "github.com/opencontainers/image-spec/specs-go/v1"
)

// FilesRoot is where Handler serves the file tree.
const FilesRoot = "/files"

var registryPath = regexp.MustCompile(`^/v2/(.+)/(manifests|blobs|tags)/([^/]+)$`)

// Handler is a read-only registry and file server over the bundles.
func (s Set) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /v2/{$}", func(w http.ResponseWriter, _ *http.Request) { reply(w, http.StatusOK, struct{}{}) })
	mux.HandleFunc("GET /v2/", s.serveImage)
	mux.HandleFunc("GET "+FilesRoot+"/{path...}", func(w http.ResponseWriter, r *http.Request) {
		for _, each := range s {
			if i := slices.IndexFunc(each.Files, func(f File) bool { return f.Path == r.PathValue("path") }); i >= 0 {
				s.serveBlob(w, r, oci.Descriptor{MediaType: "application/octet-stream", Digest: each.Files[i].Digest})
				return
			}
		}
		http.NotFound(w, r)
	})
	return mux
}

func reply(w http.ResponseWriter, code int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Docker-Distribution-API-Version", "registry/2.0")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body) // the client has gone
}

func unknown(w http.ResponseWriter, code string) {
	reply(w, http.StatusNotFound, map[string][]map[string]string{"errors": {{"code": code, "message": "the bundle does not hold it"}}})
}

func (s Set) serveImage(w http.ResponseWriter, r *http.Request) {
	match := registryPath.FindStringSubmatch(r.URL.Path)
	if match == nil {
		unknown(w, "UNSUPPORTED")
		return
	}
	repository, kind, reference := match[1], match[2], match[3]
	var tags []string
	for _, each := range s {
		for _, image := range each.Images {
			if image.Path != repository {
				continue
			}
			tag := image.plainTag()
			if tags = append(tags, tag); kind == "manifests" && tag == reference {
				s.serveBlob(w, r, image.Root)
				return
			}
			for _, descriptor := range image.descriptors() {
				if descriptor.Digest.String() == reference {
					s.serveBlob(w, r, descriptor)
					return
				}
			}
		}
	}
	switch {
	case len(tags) == 0:
		unknown(w, "NAME_UNKNOWN")
	case kind == "tags":
		slices.Sort(tags)
		reply(w, http.StatusOK, struct {
			Name string   `json:"name"`
			Tags []string `json:"tags"`
		}{repository, slices.Compact(tags)})
	default:
		unknown(w, strings.ToUpper(strings.TrimSuffix(kind, "s"))+"_UNKNOWN")
	}
}

func (s Set) serveBlob(w http.ResponseWriter, r *http.Request, descriptor oci.Descriptor) {
	content, holds := s.Read(BlobOf(descriptor))
	if !holds {
		unknown(w, "BLOB_UNKNOWN")
		return
	}
	w.Header().Set("Content-Type", descriptor.MediaType)
	w.Header().Set("Docker-Content-Digest", descriptor.Digest.String())
	http.ServeContent(w, r, "", time.Time{}, content)
}
