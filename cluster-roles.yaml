# The two instance profiles that cluster.yaml names, as a CloudFormation template. Its first lines give the command.
# Ray's own default gives workers no role, and its head may not pass one to them.
AWSTemplateFormatVersion: "2010-09-09"
Description: Roles for a rayising cluster. All nodes reach one bucket, and the head launches and ends workers.

Parameters:
  Bucket:
    Type: String
    Description: The name of the bucket that holds samples, spools and run folders.

Resources:
  BucketAccess:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [s3:ListBucket, s3:GetBucketLocation]
            Resource: {Fn::Sub: "arn:${AWS::Partition}:s3:::${Bucket}"}
          - Effect: Allow
            Action: [s3:GetObject, s3:PutObject, s3:DeleteObject, s3:AbortMultipartUpload]
            Resource: {Fn::Sub: "arn:${AWS::Partition}:s3:::${Bucket}/*"}

  WorkerRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {Service: ec2.amazonaws.com}, Action: sts:AssumeRole}
      ManagedPolicyArns: [{Ref: BucketAccess}]

  HeadRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {Service: ec2.amazonaws.com}, Action: sts:AssumeRole}
      ManagedPolicyArns: [{Ref: BucketAccess}]
      Policies:
        - PolicyName: autoscaler
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [ec2:Describe*, ec2:RunInstances, ec2:CreateTags]
                Resource: "*"
              - Effect: Allow
                Action: ec2:TerminateInstances
                Resource: "*"
                Condition:
                  StringEquals: {aws:ResourceTag/ray-cluster-name: rayising}
              - Effect: Allow
                Action: iam:PassRole
                Resource: {Fn::GetAtt: [WorkerRole, Arn]}
              # An account's first spot instance needs this.
              - Effect: Allow
                Action: iam:CreateServiceLinkedRole
                Resource: "*"
                Condition:
                  StringEquals: {iam:AWSServiceName: spot.amazonaws.com}
              # To look up the image.
              - Effect: Allow
                Action: ssm:GetParameters
                Resource: {Fn::Sub: "arn:${AWS::Partition}:ssm:*::parameter/aws/service/canonical/*"}

  HeadProfile:
    Type: AWS::IAM::InstanceProfile
    Properties:
      InstanceProfileName: rayising-head
      Roles: [{Ref: HeadRole}]

  WorkerProfile:
    Type: AWS::IAM::InstanceProfile
    Properties:
      InstanceProfileName: rayising-worker
      Roles: [{Ref: WorkerRole}]
