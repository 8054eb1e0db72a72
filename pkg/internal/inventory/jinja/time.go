package jinja

import (
	"regexp"
	"strconv"
	"sync"
	"time"
)

var (
	// started keeps the time the same for all hosts of a run.
	started   = sync.OnceValue(time.Now)
	directive = regexp.MustCompile(`%.?`)
	layouts   = map[string]string{
		"%Y": "2006", "%y": "06", "%m": "01", "%d": "02", "%j": "002", "%H": "15", "%M": "04", "%S": "05", "%F": time.DateOnly, "%T": time.TimeOnly,
		"%a": "Mon", "%A": "Monday", "%b": "Jan", "%B": "January", "%z": "-0700", "%Z": "MST", "%%": "%",
	}
)

var timeFilters = library{
	"strftime": takes("second utc", func(c *call) any {
		moment := started()
		if second := c.optional("second", nil); second != nil {
			number, ok := parseFloat(second)
			if !ok {
				panic(wrongType("a number of seconds", second))
			}
			moment = time.Unix(int64(truncated(number)), 0)
		}
		return c.strftime(moment, asString(c.input))
	}),
}

// now has no form without a format, since no value here is a date.
func now(c *call) any {
	format := c.optional("fmt", nil)
	if format == nil {
		panic(abort("now is supported only with a format, as in now(fmt='%%Y-%%m-%%d')"))
	}
	return c.strftime(started(), asString(format))
}

func (c *call) strftime(moment time.Time, format string) string {
	if c.flag("utc") {
		moment = moment.UTC()
	}
	return directive.ReplaceAllStringFunc(format, func(written string) string {
		if written == "%s" {
			return strconv.FormatInt(moment.Unix(), 10)
		}
		layout, known := layouts[written]
		if !known {
			panic(abort("%s in a time's format is not supported", written))
		}
		return moment.Format(layout)
	})
}
