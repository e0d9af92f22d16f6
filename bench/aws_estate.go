package main

import "fmt"

// The estate on the real provider is a network, services of five resources each, and the setting that is edited.
// It has no S3 bucket, for which the provider would put the account's ID before the endpoint's host name.

const awsShape = "aws"

// awsInstances returns the size of an estate with some services.
func awsInstances(services int) int { return 5 + 5*services + 1 }

const awsNetwork = `resource "aws_vpc" "main" {
  cidr_block = "10.0.0.0/16"
}

resource "aws_subnet" "private" {
  count      = 4
  vpc_id     = aws_vpc.main.id
  cidr_block = cidrsubnet(aws_vpc.main.cidr_block, 8, count.index)
}
`

func awsService(name string) string {
	return fmt.Sprintf(`resource "aws_security_group" %[1]q {
  name   = %[1]q
  vpc_id = aws_vpc.main.id
}

resource "aws_iam_role" %[1]q {
  name = %[1]q
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "ecs-tasks.amazonaws.com" } }]
  })
}

resource "aws_cloudwatch_log_group" %[1]q {
  name              = "/services/%[1]s"
  retention_in_days = 30
}

resource "aws_sns_topic" %[1]q {
  name = %[1]q
}

resource "aws_ssm_parameter" %[1]q {
  name = "/services/%[1]s"
  type = "String"
  insecure_value = jsonencode({
    group = aws_security_group.%[1]s.id
    role  = aws_iam_role.%[1]s.arn
    logs  = aws_cloudwatch_log_group.%[1]s.name
    topic = aws_sns_topic.%[1]s.arn
  })
}
`, name)
}

const awsSettingFile = "setting.tf"

// awsSetting is the edited resource. Each state has its own, since all share one account.
func awsSetting(state string, value int) string {
	return fmt.Sprintf(`resource "aws_ssm_parameter" "setting" {
  name           = "/%s/setting"
  type           = "String"
  insecure_value = "%d"
}
`, state, value)
}
