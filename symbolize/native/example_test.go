package native_test

import (
	"fmt"
	"log"

	"jitlens/symbolize/native"
)

func ExampleSpace_Lookup() {
	files, err := native.NewFiles("")
	if err != nil {
		log.Fatal(err)
	}
	defer files.Close()

	space := files.NewSpace()
	space.Map(100, native.Mapping{Start: 0x7000, End: 0x9000, Path: "/opt/gone/libold.so", BuildID: "c0ffee"})
	space.Map(200, native.Mapping{Start: 0x7000, End: 0x9000, Path: "//anon"})

	// The file is not there, so the address has a module but no function.
	fmt.Printf("%+v\n", *space.Lookup(0x8000, 150))
	fmt.Println(space.Lookup(0x8000, 250))
	// Output:
	// {Name: Module:/opt/gone/libold.so BuildID:c0ffee}
	// <nil>
}
