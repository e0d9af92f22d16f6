package providers

import (
	"flag"
	"fmt"
	"testing"

	"kld/internal/testkit/labtest"
	"kld/internal/testkit/must"
	"kld/internal/testkit/site"
	"kld/pkg/model"
)

var withAWS = flag.Bool("aws", false, "also run the real AWS provider against moto, which `scripts/tools.sh aws` installs")

// regionalParameters has a parameter in each of three regions, through two aliases, and a reader of them all.
func regionalParameters(name string, value int) string {
	return fmt.Sprintf(`
terraform {
  required_providers {
    aws = { source = "hashicorp/aws" }
  }
}
provider "aws" {
  alias                   = "west"
  region                  = "us-west-2"
  skip_metadata_api_check = true
}
provider "aws" {
  alias                   = "europe"
  region                  = "eu-west-1"
  skip_metadata_api_check = true
}
data "aws_caller_identity" "me" {}
resource "aws_ssm_parameter" "west" {
  provider       = aws.west
  name           = "/%[1]s/west"
  type           = "String"
  insecure_value = "%[2]d ${data.aws_caller_identity.me.account_id}"
}
resource "aws_ssm_parameter" "europe" {
  provider       = aws.europe
  name           = "/%[1]s/europe"
  type           = "String"
  insecure_value = "%[2]d ${provider::aws::arn_parse(aws_ssm_parameter.west.arn).region}"
}
`, name, value)
}

func TestTheMainJobOnAWS(t *testing.T) {
	if !*withAWS {
		t.Skip("`make test-long` runs it, with -aws")
	}
	cloud := must.Get(labtest.Lab.StartCloud())(t)

	for _, binary := range site.Binaries {
		t.Run(binary, func(t *testing.T) {
			s := site.New(t, binary)
			must.OK(t, cloud.Connect(s.Workspace))
			s.MustWrite("a.tf", regionalParameters(s.Name, 1)+fmt.Sprintf(`resource "aws_sns_topic" "goes" { name = %q }`, s.Name))
			s.MustWrite("other.tf", fmt.Sprintf(`resource "aws_cloudwatch_log_group" "other" { name = %q }`, s.Name))
			s.MustIaC("init")
			s.MustKl("apply", "--full", "--auto-approve")

			s.MustWrite("a.tf", regionalParameters(s.Name, 2))
			plan := s.KlPlan("-f", "a.tf")
			must.Equal(t, plan.Mode, model.Reduced)
			must.Equal(t, wentPlain(plan), "")
			must.Equal(t, len(plan.Changes()), 3)
			must.Equal(t, plan.Changes(), s.FullPlan())

			s.MustKl("apply", "-f", "a.tf", "--auto-approve")
			must.Equal(t, len(s.FullPlan()), 0)
			must.Hold(t, string(s.Pull()), "arn:aws:ssm:us-west-2:", "arn:aws:ssm:eu-west-1:")
		})
	}
}
