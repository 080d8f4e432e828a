"""A simulated ONVIF camera. It answers WS-Discovery, so start it only in a network namespace of the test's own."""

import base64
import hashlib
import re
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.servers import PASSWORD, USER

GROUP = "239.255.255.250"
ENVELOPE = """<s:Envelope xmlns:s="http://www.w3.org/2003/05/soap-envelope" xmlns:tt="http://www.onvif.org/ver10/schema"
 xmlns:tds="http://www.onvif.org/ver10/device/wsdl" xmlns:trt="http://www.onvif.org/ver10/media/wsdl"
 xmlns:d="http://schemas.xmlsoap.org/ws/2005/04/discovery" xmlns:ter="http://www.onvif.org/ver10/error">
<s:Body>{}</s:Body></s:Envelope>"""
FAULT = """<s:Fault><s:Code><s:Value>s:Sender</s:Value><s:Subcode><s:Value>ter:{0}</s:Value></s:Subcode></s:Code>
<s:Reason><s:Text>{0}</s:Text></s:Reason></s:Fault>"""
PROFILE = """<trt:Profiles token="{}"><tt:Name>a</tt:Name>
<tt:VideoSourceConfiguration token="a"><tt:SourceToken>sensor</tt:SourceToken></tt:VideoSourceConfiguration>
<tt:VideoEncoderConfiguration token="b"><tt:Encoding>H264</tt:Encoding>
<tt:Resolution><tt:Width>{}</tt:Width><tt:Height>{}</tt:Height></tt:Resolution></tt:VideoEncoderConfiguration>
</trt:Profiles>"""
SERVICES = """<tds:GetServicesResponse><tds:Service><tds:Namespace>http://www.onvif.org/ver10/media/wsdl</tds:Namespace>
<tds:XAddr>http://192.0.2.1/onvif/media</tds:XAddr></tds:Service></tds:GetServicesResponse>"""
MATCH = """<d:ProbeMatches><d:ProbeMatch><d:Scopes>onvif://www.onvif.org/name/Front%20gate
 onvif://www.onvif.org/hardware/IPC-1%0Aout:%20x</d:Scopes>
<d:XAddrs>http://[fe80::1]/onvif/device_service http://127.0.0.1:{}/onvif/device_service</d:XAddrs>
</d:ProbeMatch></d:ProbeMatches>"""


def is_logged_in(request):
    """By WS-Security's UsernameToken: the digest is of the nonce, the time and the password."""
    fields = dict(re.findall(r"<(?:\w+:)?(Username|Password|Nonce|Created)\b[^>]*>([^<]*)<", request))
    secret = base64.b64decode(fields.get("Nonce", "")) + (fields.get("Created", "") + PASSWORD).encode()
    return (fields.get("Username"), fields.get("Password")) == (
        USER,
        base64.b64encode(hashlib.sha1(secret).digest()).decode(),
    )


class OnvifCamera(BaseHTTPRequestHandler):
    """Like a camera behind a port forward, it names an address of its own that nobody can reach."""

    rtsp_port, refused, strict = 0, 0, False
    """A `strict` one wants the login for every request."""

    def do_POST(self):
        request, status = self.rfile.read(int(self.headers["Content-Length"])).decode(), 200
        if self.strict and not is_logged_in(request):
            status, body = 401, ""
        elif "GetServices" in request:
            body = SERVICES
        elif "GetSystemDateAndTime" in request:
            status, body = 400, FAULT.format("ActionNotSupported")
        elif not is_logged_in(request):
            status, body = 400, FAULT.format("NotAuthorized")
            OnvifCamera.refused += 1
        elif "GetProfiles" in request:
            profiles = PROFILE.format("private-sub", 320, 180) + PROFILE.format("private", 640, 360)
            body = f"<trt:GetProfilesResponse>{profiles}</trt:GetProfilesResponse>"
        else:
            uri = f"rtsp://192.0.2.1:{self.rtsp_port}/{re.search('ProfileToken>([^<]*)<', request)[1]}"
            media = f"<trt:MediaUri><tt:Uri>{uri}</tt:Uri></trt:MediaUri>"
            body = f"<trt:GetStreamUriResponse>{media}</trt:GetStreamUriResponse>"
        self.send_response(status)
        self.send_header("Content-Type", "application/soap+xml")
        self.end_headers()
        self.wfile.write(ENVELOPE.format(body).encode())

    def log_message(self, *_):
        pass


def start(rtsp_port):
    """Returns its HTTP port. It runs until the process ends."""
    assert [name for _, name in socket.if_nameindex() if name.startswith(("e", "w"))] == []
    OnvifCamera.rtsp_port, server = rtsp_port, ThreadingHTTPServer(("127.0.0.1", 0), OnvifCamera)
    listener = socket.socket(type=socket.SOCK_DGRAM)
    listener.bind(("", 3702))
    listener.setsockopt(
        socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, socket.inet_aton(GROUP) + socket.inet_aton("127.0.0.1")
    )

    def answer():
        while True:
            listener.sendto(ENVELOPE.format(MATCH.format(server.server_port)).encode(), listener.recvfrom(65535)[1])

    for work in answer, server.serve_forever:
        threading.Thread(target=work, daemon=True).start()
    return server.server_port
