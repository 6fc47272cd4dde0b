// Package version names this build.
package version

import "runtime/debug"

const release = "0.2.0"

// String is the release, with the commit if the build recorded one.
func String() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				return release + "+" + setting.Value[:min(len(setting.Value), 12)]
			}
		}
	}
	return release
}
