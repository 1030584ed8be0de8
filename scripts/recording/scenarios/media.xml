<?xml version="1.0" encoding="UTF-8"?>
<!-- Calls, plays a tone as G.711 for the length of the call, and hangs up. field0 is the user. -->
<scenario name="Call with audio">
  <send retrans="500" start_txn="invite" start_rtd="srd">
    <![CDATA[
      INVITE sip:[service]@[domain] SIP/2.0
      Via: SIP/2.0/UDP [local_ip]:[local_port];branch=z9hG4bK.i1.[pid].[call_number]
      Max-Forwards: 70
      From: <sip:[field0]@[domain]>;tag=[pid].[call_number]
      To: <sip:[service]@[domain]>
      Call-ID: [call_id]
      CSeq: 1 INVITE
      Contact: <sip:[field0]@[local_ip]:[local_port]>
      Content-Type: application/sdp
      Content-Length: [len]

      v=0
      o=caller [call_number] 1 IN IP4 [local_ip]
      s=-
      c=IN IP4 [media_ip]
      t=0 0
      m=audio [rtpstream_audio_port] RTP/AVP 0
      a=rtpmap:0 PCMU/8000
      a=ptime:20
    ]]>
  </send>
  <recv response="100" response_txn="invite" optional="true"/>
  <recv response="180" response_txn="invite" optional="true" rtd="srd"/>
  <recv response="200" response_txn="invite" rrs="true">
    <action>
      <ereg regexp="&lt;.*" search_in="hdr" header="To:" assign_to="dialog_to"/>
    </action>
  </recv>
  <send ack_txn="invite">
    <![CDATA[
      ACK [next_url] SIP/2.0
      Via: SIP/2.0/UDP [local_ip]:[local_port];branch=z9hG4bK.a1.[pid].[call_number]
      Max-Forwards: 70
      From: <sip:[field0]@[domain]>;tag=[pid].[call_number]
      To: [$dialog_to]
      Call-ID: [call_id]
      CSeq: 1 ACK
      [routes]
      Content-Length: 0
    ]]>
  </send>

  <nop>
    <action>
      <exec rtp_stream="tone.ulaw,-1,0"/>
    </action>
  </nop>
  <pause/>
  <nop>
    <action>
      <exec rtp_stream="pause"/>
    </action>
  </nop>

  <send retrans="500" start_txn="bye">
    <![CDATA[
      BYE [next_url] SIP/2.0
      Via: SIP/2.0/UDP [local_ip]:[local_port];branch=z9hG4bK.b2.[pid].[call_number]
      Max-Forwards: 70
      From: <sip:[field0]@[domain]>;tag=[pid].[call_number]
      To: [$dialog_to]
      Call-ID: [call_id]
      CSeq: 2 BYE
      [routes]
      Content-Length: 0
    ]]>
  </send>
  <recv response="200" response_txn="bye"/>
</scenario>
