//go:build linux

package main

func init() { benchmarks["annotate"] = benchAnnotate }

// benchAnnotate lists a method of the javac workload that is inlined in dozens of compilations.
func benchAnnotate(l *lab) error {
	rec, err := l.javacRecording()
	if err != nil {
		return err
	}
	for _, listing := range []struct {
		what  string
		flags []string
	}{{"source", nil}, {"source, bytecode and machine code", []string{"--bytecode", "--asm"}}} {
		m, err := l.medians(func() ([]float64, error) {
			o, err := run(l.command(l.jitlens, append([]string{"annotate", rec, "java.util.HashMap.getNode"}, listing.flags...)...))
			return []float64{o.wall.Seconds()}, err
		})
		if err != nil {
			return err
		}
		l.report(row{what: "`annotate` on javac: " + listing.what, unit: "s", ours: m[0], limit: 0.3})
	}
	return nil
}
