// Package version names this release.
package version

import (
	"runtime/debug"
	"sync"
)

// Number is the release's version, without a leading v.
const Number = "0.1.0"

// Build tells this jitlens from one of any other source: it is Number and, where Go noted it, the commit.
var Build = sync.OnceValue(func() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				return Number + " " + setting.Value
			}
		}
	}
	return Number
})
