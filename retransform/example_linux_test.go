package retransform_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"jitlens/retransform"
)

// Time the three hottest methods of a running JVM for ten seconds.
func ExampleAttach() {
	report, err := retransform.Attach(context.Background(), 1234, retransform.Options{Time: true, Top: 3, Duration: 10 * time.Second})
	if err != nil {
		log.Fatal(err)
	}
	for _, timing := range report.Timings {
		fmt.Println(timing.Method, timing.Calls, timing.P99)
	}
}

// Swap in a class that was compiled ahead, once it turns out to be hot.
func ExampleTransformerFunc() {
	swap := retransform.TransformerFunc(func(_ context.Context, class retransform.Class) (retransform.Change, error) {
		if class.Name != "com/acme/Cart" {
			return retransform.Change{}, nil
		}
		file, err := os.ReadFile("tuned/com/acme/Cart.class")
		return retransform.Change{Bytes: file}, err
	})
	_, err := retransform.Attach(context.Background(), 1234, retransform.Options{
		With: swap, OnOutcome: func(outcome retransform.Outcome) { log.Print(outcome) },
	})
	if err != nil {
		log.Fatal(err)
	}
}

func ExampleCommand() {
	command := retransform.Command{Line: `echo "$JITLENS_CLASS $JITLENS_METHODS" >&2; cat`, Stderr: os.Stdout}
	change, err := command.Transform(context.Background(), retransform.Class{
		Name: "com/acme/Cart", Bytes: []byte("a class file"), Hot: []retransform.Method{{Name: "total", Descriptor: "(I)J"}},
	})
	fmt.Printf("%s, %v\n", change.Bytes, err)
	// Output:
	// com.acme.Cart total(I)J
	// a class file, <nil>
}
