// Package version names this release.
package version

import (
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"sync"
)

// Number is the release's version, without a leading v.
const Number = "0.1.0"

// Build tells this jitlens from one built from any other source: by its commit where Go noted a
// clean one, and otherwise by when its file was written.
var Build = sync.OnceValue(func() string {
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "vcs.modified", Value: "false"}) {
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				return Number + " " + setting.Value
			}
		}
	}
	path, _ := os.Executable()
	if file, err := os.Stat(path); err == nil {
		return fmt.Sprint(Number, " ", file.ModTime().UnixNano())
	}
	return Number
})
