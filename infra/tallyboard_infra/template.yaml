AWSTemplateFormatVersion: "2010-09-09"
Description: Tallyboard

# `tally deploy` applies this template. It makes two things itself: the bucket for the bundles,
# which must exist first, and the SSM SecureStrings, which CloudFormation cannot create.

Parameters:
  CodeBucket: {Type: String}
  ApiBundle: {Type: String, Description: The key of the zip file for api and sweep}
  InboxBundle: {Type: String}
  SiteBucketName: {Type: String}
  Architecture: {Type: String, Default: x86_64, AllowedValues: [x86_64, arm64]}

  # The SSM parameters that the functions read, as NAME:VERSION. A changed secret so reaches them
  # with the stack's update, and leaves again with its rollback.
  DbParameter: {Type: String}
  OperatorKeyParameter: {Type: String}
  SecretParameter: {Type: String}
  SettingsParameter: {Type: String}
  UrlsParameter: {Type: String, Description: Without a version; written once the stack exists}

  # No cap by default: reserving any must leave 100 unreserved, and a new account may have 10.
  ApiConcurrency: {Type: Number, Default: 0, MinValue: 0, Description: 0 is no cap}
  InboxConcurrency: {Type: Number, Default: 0, MinValue: 0, Description: 0 is no cap}
  LogDays: {Type: Number, Default: 30}
  AlarmEmail: {Type: String, Default: ""}
  WithSite: {Type: String, Default: "true", AllowedValues: ["true", "false"], Description: On CloudFront}

Conditions:
  CapsApi: !Not [!Equals [!Ref ApiConcurrency, 0]]
  CapsInbox: !Not [!Equals [!Ref InboxConcurrency, 0]]
  HasSite: !Equals [!Ref WithSite, "true"]
  HasAlarmEmail: !Not [!Equals [!Ref AlarmEmail, ""]]

Resources:

  # ---- api: every operation and document ----

  Api:
    Type: AWS::Lambda::Function
    DependsOn: ApiLogs
    Properties:
      FunctionName: !Sub ${AWS::StackName}-api
      Handler: tallyboard_functions.api.handler
      Runtime: python3.13
      Architectures: [!Ref Architecture]
      Code: {S3Bucket: !Ref CodeBucket, S3Key: !Ref ApiBundle}
      Role: !GetAtt ApiRole.Arn
      MemorySize: 1024
      Timeout: 40  # A long poll, and then the database's deadline.
      ReservedConcurrentExecutions: !If [CapsApi, !Ref ApiConcurrency, !Ref AWS::NoValue]
      Environment:
        Variables:
          TALLY_PARAMETERS: !Join
            - " "
            - [!Ref DbParameter, !Ref OperatorKeyParameter, !Ref SecretParameter, !Ref SettingsParameter, !Ref UrlsParameter]

  # The board checks keys itself. CloudFront cannot go in front: it would take over Authorization.
  ApiUrl:
    Type: AWS::Lambda::Url
    Properties: {TargetFunctionArn: !GetAtt Api.Arn, AuthType: NONE}

  # A public URL needs both permissions.
  ApiUrlIsPublic:
    Type: AWS::Lambda::Permission
    DependsOn: ApiUrl  # Lambda can refuse two changes to one function at once.
    Properties:
      FunctionName: !Ref Api
      Action: lambda:InvokeFunctionUrl
      Principal: "*"
      FunctionUrlAuthType: NONE

  ApiUrlMayInvoke:
    Type: AWS::Lambda::Permission
    DependsOn: ApiUrlIsPublic
    Properties:
      FunctionName: !Ref Api
      Action: lambda:InvokeFunction
      Principal: "*"
      InvokedViaFunctionUrl: true

  ApiLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /aws/lambda/${AWS::StackName}-api
      RetentionInDays: !Ref LogDays

  ApiRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Action: "sts:AssumeRole", Principal: {Service: lambda.amazonaws.com}}
      Policies:
        - PolicyName: api
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: ["logs:CreateLogStream", "logs:PutLogEvents"]
                Resource: !GetAtt ApiLogs.Arn
              - Effect: Allow
                Action: ssm:GetParameters
                Resource: !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/tallyboard/${AWS::StackName}/*

  # ---- inbox: the visitors' one GET, apart so that they cannot crowd out the team ----

  Inbox:
    Type: AWS::Lambda::Function
    DependsOn: InboxLogs
    Properties:
      FunctionName: !Sub ${AWS::StackName}-inbox
      Handler: tallyboard_functions.inbox.handler
      Runtime: python3.13
      Architectures: [!Ref Architecture]
      Code: {S3Bucket: !Ref CodeBucket, S3Key: !Ref InboxBundle}
      Role: !GetAtt InboxRole.Arn
      MemorySize: 512
      Timeout: 20
      ReservedConcurrentExecutions: !If [CapsInbox, !Ref InboxConcurrency, !Ref AWS::NoValue]
      Environment:
        Variables:
          TALLY_PARAMETERS: !Join
            - " "
            - [!Ref DbParameter, !Ref SecretParameter, !Ref SettingsParameter, !Ref UrlsParameter]

  InboxUrl:
    Type: AWS::Lambda::Url
    Properties: {TargetFunctionArn: !GetAtt Inbox.Arn, AuthType: NONE}

  InboxUrlIsPublic:
    Type: AWS::Lambda::Permission
    DependsOn: InboxUrl
    Properties:
      FunctionName: !Ref Inbox
      Action: lambda:InvokeFunctionUrl
      Principal: "*"
      FunctionUrlAuthType: NONE

  InboxUrlMayInvoke:
    Type: AWS::Lambda::Permission
    DependsOn: InboxUrlIsPublic
    Properties:
      FunctionName: !Ref Inbox
      Action: lambda:InvokeFunction
      Principal: "*"
      InvokedViaFunctionUrl: true

  InboxLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /aws/lambda/${AWS::StackName}-inbox
      RetentionInDays: !Ref LogDays

  InboxRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Action: "sts:AssumeRole", Principal: {Service: lambda.amazonaws.com}}
      Policies:
        - PolicyName: inbox
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: ["logs:CreateLogStream", "logs:PutLogEvents"]
                Resource: !GetAtt InboxLogs.Arn
              - Effect: Allow
                Action: ssm:GetParameters
                Resource:
                  - !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/tallyboard/${AWS::StackName}/db
                  - !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/tallyboard/${AWS::StackName}/secret
                  - !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/tallyboard/${AWS::StackName}/settings
                  - !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/tallyboard/${AWS::StackName}/urls

  # ---- sweep: the upkeep jobs and the static site, every minute ----

  Sweep:
    Type: AWS::Lambda::Function
    DependsOn: SweepLogs
    Properties:
      FunctionName: !Sub ${AWS::StackName}-sweep
      Handler: tallyboard_functions.sweep.handler
      Runtime: python3.13
      Architectures: [!Ref Architecture]
      Code: {S3Bucket: !Ref CodeBucket, S3Key: !Ref ApiBundle}
      Role: !GetAtt SweepRole.Arn
      MemorySize: 512
      Timeout: 120
      Environment:
        Variables:
          TALLY_SITE_BUCKET: !Ref SiteBucketName
          TALLY_PARAMETERS: !Join
            - " "
            - [!Ref DbParameter, !Ref SecretParameter, !Ref SettingsParameter, !Ref UrlsParameter]

  # The next minute's run does whatever a failed one left.
  SweepIsNotRetried:
    Type: AWS::Lambda::EventInvokeConfig
    Properties:
      FunctionName: !Ref Sweep
      Qualifier: $LATEST
      MaximumRetryAttempts: 0
      MaximumEventAgeInSeconds: 60

  Schedule:
    Type: AWS::Events::Rule
    Properties:
      Name: !Sub ${AWS::StackName}-sweep
      ScheduleExpression: rate(1 minute)
      Targets: [{Id: sweep, Arn: !GetAtt Sweep.Arn}]

  ScheduleMayInvoke:
    Type: AWS::Lambda::Permission
    DependsOn: SweepIsNotRetried
    Properties:
      FunctionName: !Ref Sweep
      Action: lambda:InvokeFunction
      Principal: events.amazonaws.com
      SourceArn: !GetAtt Schedule.Arn

  SweepLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /aws/lambda/${AWS::StackName}-sweep
      RetentionInDays: !Ref LogDays

  SweepRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Action: "sts:AssumeRole", Principal: {Service: lambda.amazonaws.com}}
      Policies:
        - PolicyName: sweep
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: ["logs:CreateLogStream", "logs:PutLogEvents"]
                Resource: !GetAtt SweepLogs.Arn
              - Effect: Allow
                Action: ssm:GetParameters
                Resource:
                  - !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/tallyboard/${AWS::StackName}/db
                  - !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/tallyboard/${AWS::StackName}/secret
                  - !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/tallyboard/${AWS::StackName}/settings
                  - !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/tallyboard/${AWS::StackName}/urls
              - Effect: Allow
                Action: ["s3:GetObject", "s3:PutObject"]
                Resource: !Sub ${SiteBucket.Arn}/*

  # ---- the static site: a private bucket that only CloudFront reads ----

  SiteBucket:
    Type: AWS::S3::Bucket
    Properties:
      BucketName: !Ref SiteBucketName
      PublicAccessBlockConfiguration:
        BlockPublicAcls: true
        BlockPublicPolicy: true
        IgnorePublicAcls: true
        RestrictPublicBuckets: true

  SiteAccess:
    Type: AWS::CloudFront::OriginAccessControl
    Condition: HasSite
    Properties:
      OriginAccessControlConfig:
        Name: !Ref SiteBucketName
        OriginAccessControlOriginType: s3
        SigningBehavior: always
        SigningProtocol: sigv4

  Site:
    Type: AWS::CloudFront::Distribution
    Condition: HasSite
    Properties:
      DistributionConfig:
        Enabled: true
        Comment: !Ref SiteBucketName  # By which `tally deploy` finds it.
        DefaultRootObject: index.html
        HttpVersion: http2and3
        PriceClass: PriceClass_100
        Origins:
          - Id: bucket
            DomainName: !GetAtt SiteBucket.RegionalDomainName
            OriginAccessControlId: !Ref SiteAccess
            S3OriginConfig: {OriginAccessIdentity: ""}
        DefaultCacheBehavior:
          TargetOriginId: bucket
          ViewerProtocolPolicy: redirect-to-https
          Compress: true
          CachePolicyId: 658327ea-f89d-4fab-a63d-7e88639e58f6  # AWS's CachingOptimized
          ResponseHeadersPolicyId: 67f7725c-6f97-4210-82d7-5512b31e9d03  # AWS's SecurityHeadersPolicy

  SiteMayRead:
    Type: AWS::S3::BucketPolicy
    Condition: HasSite
    Properties:
      Bucket: !Ref SiteBucket
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: cloudfront.amazonaws.com}
            Action: s3:GetObject
            Resource: !Sub ${SiteBucket.Arn}/*
            Condition:
              StringEquals:
                AWS:SourceArn: !Sub arn:${AWS::Partition}:cloudfront::${AWS::AccountId}:distribution/${Site}

  # ---- alarms ----

  Alarms:
    Type: AWS::SNS::Topic
    Properties: {TopicName: !Sub "${AWS::StackName}-alarms"}

  AlarmsByEmail:
    Type: AWS::SNS::Subscription
    Condition: HasAlarmEmail
    Properties: {TopicArn: !Ref Alarms, Protocol: email, Endpoint: !Ref AlarmEmail}

  # The board answers its own failures with a 5xx, which Lambda's Errors metric does not count.
  ApiFails:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The API answered with server errors.
      Namespace: AWS/Lambda
      MetricName: Url5xxCount
      Dimensions: [{Name: FunctionName, Value: !Ref Api}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 3
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  ApiIsThrottled:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Lambda turned API requests away, at the function's cap or the account's.
      Namespace: AWS/Lambda
      MetricName: Throttles
      Dimensions: [{Name: FunctionName, Value: !Ref Api}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 10
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  InboxFails:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The inbox answered with server errors.
      Namespace: AWS/Lambda
      MetricName: Url5xxCount
      Dimensions: [{Name: FunctionName, Value: !Ref Inbox}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 3
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  SweepFails:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The sweep, or one of its jobs, failed.
      Namespace: AWS/Lambda
      MetricName: Errors
      Dimensions: [{Name: FunctionName, Value: !Ref Sweep}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  SweepStopped:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The sweep has not run for 15 minutes.
      Namespace: AWS/Lambda
      MetricName: Invocations
      Dimensions: [{Name: FunctionName, Value: !Ref Sweep}]
      Statistic: Sum
      Period: 900
      EvaluationPeriods: 1
      ComparisonOperator: LessThanThreshold
      Threshold: 1
      TreatMissingData: breaching
      AlarmActions: [!Ref Alarms]
