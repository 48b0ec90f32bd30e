//go:build linux && soak

package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"jitlens/internal/testenv"
)

func TestRecordBesideAsyncProfiler(t *testing.T) {
	library := testenv.File(t, filepath.Join(os.Getenv("ASYNC_PROFILER_HOME"), "lib", "libasyncProfiler.so"))
	for _, event := range []string{"cpu", "ctimer", "itimer", "wall"} {
		t.Run(event, func(t *testing.T) {
			option := fmt.Sprintf("-agentpath:%s=start,event=%s,interval=4ms,collapsed,file=other.txt", library, event)
			recordBeside(t, option, func(t *testing.T, dir string) {
				if stacks, _ := os.ReadFile(filepath.Join(dir, "other.txt")); !strings.Contains(string(stacks), "Burn.burn;Burn.mix ") {
					t.Errorf("async-profiler saw too little:\n%s", stacks)
				}
			})
		})
	}
}
