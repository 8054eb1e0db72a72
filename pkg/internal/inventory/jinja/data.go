package jinja

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"hash"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/jmespath/go-jmespath"

	"github.com/kubejet/kubejet/pkg/internal/inventory/py"
	"github.com/kubejet/kubejet/pkg/internal/inventory/yaml11"
)

var (
	hashes = map[string]func() hash.Hash{
		"md5": md5.New, "sha1": sha1.New, "sha224": sha256.New224, "sha256": sha256.New, "sha384": sha512.New384, "sha512": sha512.New,
	}
	notBase64      = regexp.MustCompile(`[^A-Za-z0-9+/]`)
	htmlSafeInJSON = strings.NewReplacer("<", `\u003c`, ">", `\u003e`, "&", `\u0026`, "'", `\u0027`)
)

const (
	jsonOptions = "* indent sort_keys separators ensure_ascii"
	yamlOptions = "indent sort_keys default_flow_style width explicit_start"
)

var dataFilters = library{
	"to_json":      takes(jsonOptions, func(c *call) any { return py.Verbatim(toJSON(c, nil, false)) }),
	"to_nice_json": takes("indent sort_keys ensure_ascii", func(c *call) any { return py.Verbatim(toJSON(c, 4, true)) }),
	"tojson":       takes("indent", func(c *call) any { return htmlSafeInJSON.Replace(toJSON(c, nil, true)) }),
	"to_yaml":      takes("* "+yamlOptions, func(c *call) any { return py.Verbatim(toYAML(c, 2, nil)) }),
	"to_nice_yaml": takes(yamlOptions, func(c *call) any { return py.Verbatim(toYAML(c, 4, false)) }),
	"from_json":    takes("", func(c *call) any { return c.parsed(yaml11.ParseJSON) }),
	"from_yaml": takes("", func(c *call) any {
		if !is[string](c.input) {
			return need(c.input)
		}
		return c.parsed(yaml11.Parse)
	}),
	"json_query": takes("expr", jsonQuery),
	"b64encode":  onUTF8(func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }),
	"b64decode": onUTF8(func(text string) string {
		return string(must(base64.RawStdEncoding.DecodeString(notBase64.ReplaceAllString(text, ""))))
	}),
	"hash":     takes("hashtype", func(c *call) any { return digest(asString(c.optional("hashtype", "sha1")), c.text(c.input)) }),
	"md5":      onText(func(text string) string { return digest("md5", text) }),
	"sha1":     onText(func(text string) string { return digest("sha1", text) }),
	"checksum": onText(func(text string) string { return digest("sha1", text) }),
	"to_uuid": takes("namespace", func(c *call) any {
		const ansibleNamespace = "361E6D51-FAEC-444A-9079-341386DA8E2E"
		space := must(hex.DecodeString(strings.ReplaceAll(asString(c.optional("namespace", ansibleNamespace)), "-", "")))
		id := sha1.Sum(append(space, c.text(c.input)...))
		id[6], id[8] = id[6]&0x0f|0x50, id[8]&0x3f|0x80 // Version 5 of RFC 4122.
		return fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:16])
	}),
}

// onUTF8 is onText for a function that may be told the encoding.
func onUTF8(convert func(string) string) function {
	return takes("encoding", func(c *call) any {
		if encoding := asString(c.optional("encoding", "utf-8")); !slices.Contains([]string{"utf-8", "utf8", "ascii"}, strings.ToLower(encoding)) {
			panic(abort("the encoding %s is not supported", encoding))
		}
		return convert(c.text(c.input))
	})
}

func digest(algorithm, text string) string {
	start, known := hashes[algorithm]
	if !known {
		panic(abort("the hash %s is not supported", algorithm))
	}
	h := start()
	h.Write([]byte(text))
	return hex.EncodeToString(h.Sum(nil))
}

func (c *call) parsed(parse func(string) (any, []yaml11.Duplicate, error)) any {
	value, _, err := parse(asString(c.input))
	check(err)
	return c.solid(value)
}

// jsonQuery converts numbers both ways, since the library knows only float64.
func jsonQuery(c *call) any {
	data := must(py.Map(c.solid(c.input), func(leaf any) (any, error) {
		if number, isInt := leaf.(int); isInt {
			return float64(number), nil
		}
		return leaf, nil
	}))
	found := must(searchJSON(asString(c.required("expr")), py.Plain(data)))
	return c.weighed(must(py.Map(py.FromGo(found), func(leaf any) (any, error) {
		if number, isFloat := leaf.(float64); isFloat && number == math.Trunc(number) {
			return truncated(number), nil
		}
		return leaf, nil
	})))
}

func searchJSON(query string, data any) (found any, err error) {
	// The library panics on some ill-typed queries.
	defer func() {
		if recovered := recover(); recovered != nil {
			err = fmt.Errorf("json_query cannot run %q", query)
		}
	}()
	return jmespath.Search(query, data)
}
