"""Prints a token of AWS's own libraries. Usage: aws_token.py msk, or aws_token.py HOST PORT USER"""

import os
import sys

import boto3
from aws_msk_iam_sasl_signer import MSKAuthTokenProvider

match sys.argv[1:]:
    case ["msk"]:
        print(MSKAuthTokenProvider.generate_auth_token(os.environ["AWS_REGION"])[0])
    case [host, port, user]:
        print(boto3.client("rds", os.environ["AWS_REGION"]).generate_db_auth_token(host, int(port), user))
