FROM guestbook/base
COPY guestbook /bin/
COPY index.cgi /www/cgi-bin/
ENTRYPOINT ["guestbook"]
