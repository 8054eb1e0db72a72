package upstream

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"regexp"
	"strings"

	"golang.org/x/mod/semver"
	"sigs.k8s.io/yaml"
)

// This file reads what the projects publish: tags, files of checksums and indexes of charts.

// maxAnswer is several times the largest, which is the list of Kubernetes' git references.
const maxAnswer = 128 << 20

// errAbsent is usual for a tag whose files are still being built, and for an old release.
var errAbsent = errors.New("it is not published")

func (u *update) get(ctx context.Context, url string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := u.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	switch {
	case response.StatusCode == http.StatusNotFound:
		return nil, fmt.Errorf("%s: %w", url, errAbsent)
	case response.StatusCode != http.StatusOK:
		return nil, fmt.Errorf("%s: %s", url, response.Status)
	case strings.HasPrefix(response.Header.Get("Content-Type"), "text/html"):
		return nil, fmt.Errorf("%s: the answer is a web page", url)
	}
	content, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer+1))
	if len(content) > maxAnswer {
		return nil, fmt.Errorf("%s: the answer is larger than 128 MiB", url)
	}
	return content, err
}

var releaseTag = regexp.MustCompile(`(?m)refs/tags/v((?:0|[1-9]\d*)\.(?:0|[1-9]\d*)\.(?:0|[1-9]\d*))$`)

// tags asks as git does, which needs no token and has no pages.
func (u *update) tags(ctx context.Context, repository string) (versions []string, err error) {
	refs, err := u.get(ctx, github+repository+".git/info/refs?service=git-upload-pack")
	for _, match := range releaseTag.FindAllSubmatch(refs, -1) {
		versions = append(versions, string(match[1]))
	}
	if err == nil && len(versions) == 0 {
		err = fmt.Errorf("%s lists no release", repository)
	}
	return versions, err
}

var sumLine = regexp.MustCompile(`(?m)^([0-9a-f]{64})(?:[ \t]+\*?(\S+))?\s*$`)

func (u *update) checksum(ctx context.Context, p project, version, arch string) (string, error) {
	fill := strings.NewReplacer("{v}", version, "{arch}", arch).Replace
	file := fill(p.file)
	if p.sums == "" {
		content, err := u.get(ctx, file)
		return fmt.Sprintf("sha256:%x", sha256.Sum256(content)), err
	}
	url := strings.ReplaceAll(fill(p.sums), "{}", file)
	sums, err := u.get(ctx, url)
	if err != nil {
		return "", err
	}
	lines := sumLine.FindAllStringSubmatch(string(sums), -1)
	for _, match := range lines {
		if match[2] == "" || path.Base(match[2]) == path.Base(file) {
			return "sha256:" + match[1], nil
		}
	}
	// A list of the release's other files is a sound answer: there is no build for this processor.
	if len(lines) > 0 {
		return "", errAbsent
	}
	return "", fmt.Errorf("%s has no checksum of %s", url, path.Base(file))
}

var chartDigest = regexp.MustCompile(`^[0-9a-f]{64}$`)

type chart struct {
	Version    string `json:"version"`
	AppVersion string `json:"appVersion"`
	Digest     string `json:"digest"`
}

// charts are the final releases of one chart.
func (u *update) charts(ctx context.Context, url, name string) (found []chart, err error) {
	content, err := u.get(ctx, url)
	if err != nil {
		return nil, err
	}
	var index struct {
		Entries map[string][]chart `json:"entries"`
	}
	if err := yaml.Unmarshal(content, &index); err != nil {
		return nil, fmt.Errorf("%s: %w", url, err)
	}
	for _, each := range index.Entries[name] {
		if each.AppVersion = strings.TrimPrefix(each.AppVersion, "v"); isFinal(each.Version) && isFinal(each.AppVersion) && chartDigest.MatchString(each.Digest) {
			found = append(found, each)
		}
	}
	if len(found) == 0 {
		err = fmt.Errorf("%s lists no chart %s", url, name)
	}
	return found, err
}

func isFinal(version string) bool {
	return semver.Canonical("v"+version) == "v"+version && semver.Prerelease("v"+version) == ""
}
