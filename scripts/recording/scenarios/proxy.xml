<?xml version="1.0" encoding="UTF-8"?>
<!-- Registers, calls and hangs up, with a digest challenge on both requests.
     Each response is tied to its transaction, because an overloaded proxy answers late and twice.
     field0 is the user, field1 the user's credentials. -->
<scenario name="Register, then call">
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

  <send retrans="500" start_txn="invite" start_rtd="srd">
    <![CDATA[
      INVITE sip:[service]@[domain] SIP/2.0
      Via: SIP/2.0/UDP [local_ip]:[local_port];branch=z9hG4bK.i3.[pid].[call_number]
      Max-Forwards: 70
      From: <sip:[field0]@[domain]>;tag=[pid].[call_number]
      To: <sip:[service]@[domain]>
      Call-ID: [call_id]
      CSeq: 3 INVITE
      Contact: <sip:[field0]@[local_ip]:[local_port]>
      Content-Type: application/sdp
      Content-Length: [len]

      v=0
      o=caller [call_number] 1 IN IP4 [local_ip]
      s=-
      c=IN IP4 [media_ip]
      t=0 0
      m=audio [media_port] RTP/AVP 0
      a=rtpmap:0 PCMU/8000
      a=ptime:20
    ]]>
  </send>
  <recv response="407" response_txn="invite" auth="true">
    <action>
      <ereg regexp="&lt;.*" search_in="hdr" header="To:" assign_to="challenge_to"/>
    </action>
  </recv>
  <!-- The ACK of a failure reuses the INVITE's branch (RFC 3261, 17.1.1.3). -->
  <send ack_txn="invite">
    <![CDATA[
      ACK sip:[service]@[domain] SIP/2.0
      Via: SIP/2.0/UDP [local_ip]:[local_port];branch=z9hG4bK.i3.[pid].[call_number]
      Max-Forwards: 70
      From: <sip:[field0]@[domain]>;tag=[pid].[call_number]
      To: [$challenge_to]
      Call-ID: [call_id]
      CSeq: 3 ACK
      Content-Length: 0
    ]]>
  </send>

  <send retrans="500" start_txn="invite_digest">
    <![CDATA[
      INVITE sip:[service]@[domain] SIP/2.0
      Via: SIP/2.0/UDP [local_ip]:[local_port];branch=z9hG4bK.i4.[pid].[call_number]
      Max-Forwards: 70
      From: <sip:[field0]@[domain]>;tag=[pid].[call_number]
      To: <sip:[service]@[domain]>
      Call-ID: [call_id]
      CSeq: 4 INVITE
      Contact: <sip:[field0]@[local_ip]:[local_port]>
      [field1]
      Content-Type: application/sdp
      Content-Length: [len]

      v=0
      o=caller [call_number] 1 IN IP4 [local_ip]
      s=-
      c=IN IP4 [media_ip]
      t=0 0
      m=audio [media_port] RTP/AVP 0
      a=rtpmap:0 PCMU/8000
      a=ptime:20
    ]]>
  </send>
  <recv response="100" response_txn="invite_digest" optional="true"/>
  <recv response="180" response_txn="invite_digest" optional="true" rtd="srd"/>
  <recv response="200" response_txn="invite_digest" rrs="true">
    <action>
      <ereg regexp="&lt;.*" search_in="hdr" header="To:" assign_to="dialog_to"/>
    </action>
  </recv>
  <send ack_txn="invite_digest">
    <![CDATA[
      ACK [next_url] SIP/2.0
      Via: SIP/2.0/UDP [local_ip]:[local_port];branch=z9hG4bK.a4.[pid].[call_number]
      Max-Forwards: 70
      From: <sip:[field0]@[domain]>;tag=[pid].[call_number]
      To: [$dialog_to]
      Call-ID: [call_id]
      CSeq: 4 ACK
      [routes]
      Content-Length: 0
    ]]>
  </send>

  <pause/>

  <send retrans="500" start_txn="bye">
    <![CDATA[
      BYE [next_url] SIP/2.0
      Via: SIP/2.0/UDP [local_ip]:[local_port];branch=z9hG4bK.b5.[pid].[call_number]
      Max-Forwards: 70
      From: <sip:[field0]@[domain]>;tag=[pid].[call_number]
      To: [$dialog_to]
      Call-ID: [call_id]
      CSeq: 5 BYE
      [routes]
      Content-Length: 0
    ]]>
  </send>
  <recv response="200" response_txn="bye"/>
</scenario>
