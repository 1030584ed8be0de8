<?xml version="1.0" encoding="UTF-8"?>
<!-- Registers, waits, and refreshes once under the same Call-ID (RFC 3261, 10.2.4).
     A client whose first registration times out does not refresh.
     field0 is the user, field1 the user's credentials. -->
<scenario name="Register, then refresh">
  <send retrans="500" start_txn="register" start_rtd="rrd">
    <![CDATA[
      REGISTER sip:[domain] SIP/2.0
      Via: SIP/2.0/UDP [local_ip]:[local_port];branch=z9hG4bK.r1.[pid].[call_number]
      Max-Forwards: 70
      From: <sip:[field0]@[domain]>;tag=[pid].[call_number]
      To: <sip:[field0]@[domain]>
      Call-ID: [call_id]
      CSeq: 1 REGISTER
      Contact: <sip:[field0]@[local_ip]:[local_port]>
      Expires: 3600
      Content-Length: 0
    ]]>
  </send>
  <recv response="401" response_txn="register" auth="true"/>

  <send retrans="500" start_txn="register_digest">
    <![CDATA[
      REGISTER sip:[domain] SIP/2.0
      Via: SIP/2.0/UDP [local_ip]:[local_port];branch=z9hG4bK.r2.[pid].[call_number]
      Max-Forwards: 70
      From: <sip:[field0]@[domain]>;tag=[pid].[call_number]
      To: <sip:[field0]@[domain]>
      Call-ID: [call_id]
      CSeq: 2 REGISTER
      Contact: <sip:[field0]@[local_ip]:[local_port]>
      Expires: 3600
      [field1]
      Content-Length: 0
    ]]>
  </send>
  <recv response="200" response_txn="register_digest" rtd="rrd"/>

  <pause/>

  <send retrans="500" start_txn="refresh" start_rtd="rrd_refresh">
    <![CDATA[
      REGISTER sip:[domain] SIP/2.0
      Via: SIP/2.0/UDP [local_ip]:[local_port];branch=z9hG4bK.r3.[pid].[call_number]
      Max-Forwards: 70
      From: <sip:[field0]@[domain]>;tag=[pid].[call_number]
      To: <sip:[field0]@[domain]>
      Call-ID: [call_id]
      CSeq: 3 REGISTER
      Contact: <sip:[field0]@[local_ip]:[local_port]>
      Expires: 3600
      Content-Length: 0
    ]]>
  </send>
  <recv response="401" response_txn="refresh" auth="true"/>

  <send retrans="500" start_txn="refresh_digest">
    <![CDATA[
      REGISTER sip:[domain] SIP/2.0
      Via: SIP/2.0/UDP [local_ip]:[local_port];branch=z9hG4bK.r4.[pid].[call_number]
      Max-Forwards: 70
      From: <sip:[field0]@[domain]>;tag=[pid].[call_number]
      To: <sip:[field0]@[domain]>
      Call-ID: [call_id]
      CSeq: 4 REGISTER
      Contact: <sip:[field0]@[local_ip]:[local_port]>
      Expires: 3600
      [field1]
      Content-Length: 0
    ]]>
  </send>
  <recv response="200" response_txn="refresh_digest" rtd="rrd_refresh"/>
</scenario>
