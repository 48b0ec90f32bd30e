package main

import (
	"github.com/spf13/cobra"

	"jitlens/internal/doctor"
)

func init() { commands = append(commands, newDoctorCommand) }

func newDoctorCommand() *cobra.Command {
	var java string
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Show what works on this machine, and the fix for what does not",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			findings := doctor.Examine(java)
			if err := findings.WriteText(cmd.OutOrStdout()); err != nil || findings.CanRecord() {
				return err
			}
			return exitStatus(failureStatus)
		},
	}
	cmd.Flags().StringVar(&java, "java", "", "try this `launcher` (default $JAVA_HOME's, or the one on PATH)")
	return cmd
}
