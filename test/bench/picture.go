package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"html"
	"maps"
	"os"
	"slices"
)

// traceEvent is what the picture needs of `--trace`. Times are in microseconds.
type traceEvent struct {
	Name     string  `json:"name"`
	Category string  `json:"cat"`
	Start    float64 `json:"ts"`
	Duration float64 `json:"dur"`
	Process  int     `json:"pid"`
	Thread   int     `json:"tid"`
	Args     struct {
		Name string `json:"name"`
	} `json:"args"`
}

const (
	pictureWidth, margin, laneHeight, letterWidth = 900.0, 60.0, 14.0, 6.0
	// shortest is the least time of a step that is drawn.
	shortest = 500e3
)

var colours = map[string]string{"phase": "#d0d7de", "step": "#8cc0f0", "wait": "#f5deb0"}

// draw turns a trace into an SVG, with a band for each host.
func draw(trace, picture string) error {
	content, err := os.ReadFile(trace)
	if err != nil {
		return err
	}
	var parsed struct {
		Events []traceEvent `json:"traceEvents"`
	}
	if err := json.Unmarshal(content, &parsed); err != nil {
		return fmt.Errorf("%s: %w", trace, err)
	}
	names, spans, end := map[int]string{}, map[string][]traceEvent{}, 0.0
	for _, e := range parsed.Events {
		if e.Name == "process_name" {
			names[e.Process] = e.Args.Name
		} else if colours[e.Category] != "" && e.Duration >= shortest {
			spans[names[e.Process]], end = append(spans[names[e.Process]], e), max(end, e.Start+e.Duration)
		}
	}
	var body bytes.Buffer
	scale, y := (pictureWidth-margin-10)/end, 20.0
	for _, host := range slices.Sorted(maps.Keys(spans)) {
		fmt.Fprintf(&body, "<path d=\"M0 %.0fH%.0f\" stroke=\"#aaa\"/><text x=\"4\" y=\"%.0f\">%s</text>\n", y, pictureWidth, y+13, html.EscapeString(host))
		y = drawBand(&body, spans[host], scale, y+3) + 3
	}
	for second := 0.0; second*1e6 < end; second += 10 {
		fmt.Fprintf(&body, "<text x=\"%.0f\" y=\"12\">|%.0f s</text>\n", margin+second*1e6*scale-3, second)
	}
	return os.WriteFile(picture, fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %.0f %.0f" font-family="monospace" font-size="10">
<rect width="100%%" height="100%%" fill="#fff"/>
%s</svg>
`, pictureWidth, y, body.Bytes()), 0o644)
}

// drawBand gives each of the host's threads a lane, and returns where the band ends. Names come last, so that no wait covers one.
func drawBand(out *bytes.Buffer, spans []traceEvent, scale, top float64) float64 {
	var lanes []int
	var labels bytes.Buffer
	for _, e := range slices.SortedStableFunc(slices.Values(spans), func(a, b traceEvent) int { return cmp.Compare(a.Thread, b.Thread) }) {
		if !slices.Contains(lanes, e.Thread) {
			lanes = append(lanes, e.Thread)
		}
		x, y, width := margin+e.Start*scale, top+float64(len(lanes)-1)*laneHeight, e.Duration*scale
		fmt.Fprintf(out, "<rect x=\"%.0f\" y=\"%.0f\" width=\"%.0f\" height=\"%.0f\" fill=\"%s\" stroke=\"#fff\"><title>%s</title></rect>\n",
			x, y, width, laneHeight, colours[e.Category], html.EscapeString(e.Name))
		if room := min(len(e.Name), int(width/letterWidth)); e.Category != "wait" && room >= 3 {
			fmt.Fprintf(&labels, "<text x=\"%.0f\" y=\"%.0f\">%s</text>\n", x+1, y+10, html.EscapeString(e.Name[:room]))
		}
	}
	out.Write(labels.Bytes())
	return top + float64(len(lanes))*laneHeight
}
