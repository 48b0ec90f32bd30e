package importer

import (
	"bytes"
	"io"
	"os"
	"runtime"
	"strings"

	"jitlens/internal/perfdata"
	"jitlens/symbolize/native"
)

// recordedKernel starts to read the running kernel's symbols, unless it cannot be the recorded one.
// The kernel's mapping, when it comes, tells more exactly.
func recordedKernel(file *perfdata.File) *native.Kernel {
	release, err := os.ReadFile("/proc/sys/kernel/osrelease")
	if err == nil && samplesKernel(file) && (file.OSRelease == "" || file.OSRelease == string(bytes.TrimSpace(release))) {
		kernel := native.RunningKernel()
		// Until a mapping says otherwise, no symbol is where it was.
		kernel.Expect(file.BuildIDs[perfdata.KernelPath], "?", 1)
		return kernel
	}
	return native.NewKernel(file.BuildIDs[perfdata.KernelPath], func() (io.ReadCloser, error) { return nil, os.ErrNotExist })
}

// goarch translates uname -m. A cut file has none, and was most likely recorded here.
func goarch(machine string) string {
	switch {
	case machine == "":
		return runtime.GOARCH
	case machine == "x86_64":
		return "amd64"
	case machine == "aarch64":
		return "arm64"
	case strings.HasPrefix(machine, "armv"):
		return "arm"
	case strings.HasSuffix(machine, "86"):
		return "386"
	}
	return machine
}
